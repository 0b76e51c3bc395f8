"""The exit statuses of every command."""

PASS, REGRESSION, UNUSABLE = 0, 1, 2

"""What people read: failures, summaries and lists, as plain text."""

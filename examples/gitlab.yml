# Copy to .gitlab-ci.yml. requirements.txt must install pytest-model-harness.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

default:
  image: python:3.11
  before_script:
    - pip install -r requirements.txt

gate:
  parallel: 2
  cache:
    key: harness-$CI_NODE_INDEX
    paths: [.harness/cache]
    when: always
  script:
    - harness check --harness-strict --harness-shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" --harness-results "results/gate-$CI_NODE_INDEX.json"
  # To accept a failure with no model at hand, download these files and run `harness refresh --from results`.
  artifacts:
    when: always
    paths: [results]

report:
  needs: [gate]
  when: always
  variables:
    GIT_DEPTH: "0"
  script:
    - harness report results --html report.html --junit report.xml --base "${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-${CI_MERGE_REQUEST_DIFF_BASE_SHA:-HEAD}}"
  artifacts:
    when: always
    paths: [report.html, results]
    reports:
      junit: report.xml

pre-merge:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
  script:
    # A merged-results pipeline builds on the tip of the target branch. Only such a pipeline sets the first variable.
    - harness diff --base "${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
    - harness prune --check

# A job that extends this one sets CANON_COMMAND and CANON_ARTIFACTS, and runs in an image that has canon.
.canon-rebuild:
  variables:
    CANON_BASELINE: ''  # a file that lists the known differences
    CANON_OPTIONS: ''   # further options for `canon rebuild`
  script:
    - |
      set -f
      # shellcheck disable=SC2086  # Spaces separate the artifacts, and the options.
      canon rebuild --artifacts ${CANON_ARTIFACTS:?} ${CANON_BASELINE:+--baseline "$CANON_BASELINE"} $CANON_OPTIONS \
        --keep canon-reports --report canon-reports/canon.md --report canon-reports/canon.xml \
        --report canon-reports/canon.html -- sh -ec "${CANON_COMMAND:?}"
  artifacts:
    when: always
    expose_as: canon report
    paths: [canon-reports/]
    exclude: [canon-reports/*/artifacts/**/*]
    reports:
      junit: canon-reports/canon.xml

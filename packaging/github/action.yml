name: canon rebuild
description: Builds a project under different conditions, fails if the artifacts differ, and reports why.
inputs:
  command:
    description: The shell command that builds. It runs in a copy of the source.
    required: true
  artifacts:
    description: What the command makes, as paths or globs, one on each line.
    required: true
  source:
    description: The directory to copy.
    default: .
  baseline:
    description: A file that lists the known differences.
    default: ''
  options:
    description: Further options for `canon rebuild`, with spaces between.
    default: ''
  report-name:
    description: The name under which the reports and the builds' logs are uploaded. Each job of a matrix needs its own.
    default: canon-reports
runs:
  using: composite
  steps:
    - name: Build canon, unless it is installed
      shell: bash
      run: |
        if ! command -v canon; then
          "$GITHUB_ACTION_PATH/../../dev" build
          realpath "$GITHUB_ACTION_PATH/../../build" >>"$GITHUB_PATH"
        fi
    - name: Rebuild
      shell: bash
      env:
        CANON_COMMAND: ${{ inputs.command }}
        CANON_ARTIFACTS: ${{ inputs.artifacts }}
        CANON_SOURCE: ${{ inputs.source }}
        CANON_BASELINE: ${{ inputs.baseline }}
        CANON_OPTIONS: ${{ inputs.options }}
      run: |
        out=$RUNNER_TEMP/canon
        rm -rf "$out"
        read -rd '' -a options <<<"$CANON_OPTIONS" || true
        while read -r path; do
          [[ -z $path ]] || options+=("--artifacts=$path")
        done <<<"$CANON_ARTIFACTS"
        [[ -z $CANON_BASELINE ]] || options+=(--baseline "$CANON_BASELINE")
        status=0
        canon rebuild --source "$CANON_SOURCE" "${options[@]}" --keep "$out" \
          --report "$out/canon.md" --report "$out/canon.xml" --report "$out/canon.html" \
          -- bash -eo pipefail -c "$CANON_COMMAND" || status=$?
        [[ ! -f $out/canon.md ]] || cat "$out/canon.md" >>"$GITHUB_STEP_SUMMARY"
        exit "$status"
    - name: Upload the reports
      if: ${{ !cancelled() }}
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.report-name }}
        path: |
          ${{ runner.temp }}/canon/canon.*
          ${{ runner.temp }}/canon/*/log
          ${{ runner.temp }}/canon/*/variations

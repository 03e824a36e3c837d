#include "verifier/detect/usual_findings.h"

namespace canon {

Finding usual_finding(ValueKind kind) {
  switch (kind) {
    using enum ValueKind;
    case recorded_flag: break;
    case uname:
    case kernel: return {"text.kernel", Cause::build_host, "the file names the builder's kernel"};
    case host: return {"text.host", Cause::build_host, "the file names the build host"};
    case user: return {"text.user", Cause::build_host, "the file names the user who built it"};
    case commit: return {"text.commit", Cause::vcs_state, "the file names the commit that was checked out"};
    case dirty_flag: return {"text.dirty", Cause::vcs_state, "the file says whether the checkout had changes"};
    case search_path: return {"text.search-path", Cause::environment, "the file records the builder's search path"};
    case home: return {"text.home", Cause::environment, "the file names the builder's home directory"};
    case jobs: return {"text.jobs", Cause::environment, "the file records the number of parallel jobs"};
    case path: return {"text.path", Cause::build_path, "the file names the build directory"};
    case uuid: return {"text.uuid", Cause::random, "the file holds a UUID"};
    case date:
    case time_of_day: return {"text.date", Cause::timestamp, "the file holds a date or time"};
    case year: return {"text.year", Cause::timestamp, "the file holds the year of the build"};
    case unix_time: return {"text.unix-time", Cause::timestamp, "the file holds a time in seconds since 1970"};
    case tool_version: return {"text.tool-version", Cause::toolchain, "another version of the tool made this file"};
    case zone_name: return {"text.zone", Cause::timezone, "the file records the builder's time zone"};
    case locale_name: return {"text.locale", Cause::locale, "the file records the builder's locale"};
    case charset: return {"text.encoding", Cause::locale, "the text is in another character encoding"};
    case temporary_name: return {"text.temporary-name", Cause::random, "the file names a temporary file"};
    case address:
      return {"text.address", Cause::address, "the file holds an address in the memory of the tool that wrote it"};
    case pdf_id: return {"text.hex-id", Cause::random, "the file holds the id of a PDF document"};
    case hex_id: return {"text.hex-id", Cause::random, "the file holds an id in hex digits"};
  }
  Finding finding("text.recorded-flag", Cause::build_path,
                  "a prefix-map flag is recorded here, with the build directory in it");
  finding.fix = "filter that flag out where the build records its flags";
  return finding;
}

}  // namespace canon

#include <fmt/core.h>

#include "cli/commands/batch_status.h"
#include "cli/framework/options.h"
#include "cli/framework/output.h"
#include "cli/framework/progress.h"
#include "support/text/json.h"
#include "support/text/text.h"

namespace canon::cli {
namespace {

constexpr TextOption shard_option{{"shard", 0, "I/N", "Do only the Ith of N shares, counted from 0"}};
constexpr Flag status_option{"status", 0, "Sum up DEST's journals by format, pass and failure; SRC may be left out"};

Shard parse_shard(const std::string& text) {
  std::string_view rest = text;
  const std::optional<u64> index = parse_number(take_until(rest, '/'));
  const std::optional<u64> count = parse_number(rest);
  if (!index || !count || *index >= *count) {
    throw Failure(fmt::format("--shard takes I/N with I from 0 to N-1, such as 0/4, not '{}'", text));
  }
  return {*index, *count};
}

Status run(const Arguments& arguments) {
  if (arguments.has(status_option)) return show_batch_status(arguments);
  if (arguments.operands.size() != 2) throw Failure("usage: canon batch [OPTIONS] SRC DEST");
  const Shard shard = parse_shard(arguments.get(shard_option).value_or("0/1"));
  const bool talks = !arguments.has(quiet_option) && !arguments.has(json_option);
  Tally tally(arguments);
  ProgressLine line(talks);
  const BatchSinks sinks{[&](const FileResult& result) {
                           const bool lists = talks && arguments.has(verbose_option) && result.changed;
                           if (lists || !result.notices.empty() || !result.error.empty()) line.clear();
                           tally.add(result);
                           if (lists) print(change_line(result));
                         },
                         [&](const BatchProgress& progress) { line.show(progress); }};
  const Policy policy = writing_policy(arguments);
  const BatchProgress end = run_batch(arguments.operands[0], arguments.operands[1], shard, policy, sinks);
  line.clear();
  if (arguments.has(json_option)) {
    print(to_text({{"schema", 1},
                   {"form", policy.form},
                   {"files", end.files},
                   {"resumed", end.files_resumed},
                   {"waiting", end.lists_waiting},
                   {"changed", tally.changed()},
                   {"failed", tally.failed()}}));
  } else if (talks && end.files_resumed == end.files && end.files > 0 && tally.failed() == 0) {
    print(fmt::format("canon: nothing to do; {} done earlier\n", counted(end.files, "file")));
  } else if (talks) {
    print(fmt::format("canon: {}{}\n", tally.summary("changed"),
                      end.files_resumed > 0 ? fmt::format("; {} done earlier", end.files_resumed) : ""));
  }
  if (talks && end.lists_waiting > 0)
    print(fmt::format("canon: {} of checksums will be written by the run that finds all the listed files done\n",
                      counted(end.lists_waiting, "list")));
  return tally.status();
}

}  // namespace

Command batch_command() {
  return {"batch",
          "Mirror an archive of builds in canonical form; it resumes where it stopped",
          {"[SRC] DEST", 1, 2},
          "SRC is never touched. A journal in DEST/.canon-batch records every file, so running the command again\n"
          "does only what is missing or changed. A bad package is copied as it is, and makes the exit status 2.\n"
          "Example: canon batch --shard 0/4 /srv/builds /srv/canonical",
          with_writing_options({
              shard_option,
              status_option,
          }),
          run};
}

}  // namespace canon::cli

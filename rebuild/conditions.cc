#include "rebuild/conditions.h"

#include <sys/personality.h>
#include <unistd.h>

#include "preload/settings.h"
#include "rebuild/preloading.h"
#include "support/os/atomic_file.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon {
namespace {

VariationSet made_with(Variation::Means means) {
  VariationSet found;
  for (size_t i = 0; i < found.size(); ++i) found[i] = variations()[i].means == means;
  return found;
}

void prepend(std::string& list, std::string_view item) {
  list = list.empty() ? item : fmt::format("{}:{}", item, list);
}

std::string library_path(const Site& site) { return join_path(site.work, "libcanon-preload.so"); }

std::string explain_probe_error(std::string_view output) {
  if (output.starts_with("cannot run bwrap")) return "bwrap is missing; install the package bubblewrap";
  const std::string_view line = take_until(output, '\n');
  return line.starts_with("bwrap:") ? fmt::format("this machine does not allow the namespaces ({})", line)
                                    : fmt::format("canon's check of it failed ({})", line);
}

}  // namespace

Conditions::Conditions(Site site, VariationSet wanted)
    : site_(std::move(site)), with_namespaces_(made_with(Variation::Means::namespaces)) {
  write_file(library_path(site_), preloaded_library());
  write_file(program_log(), Blob());
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i]) try_variation(i);
  }
  write_file(program_log(), Blob());
}

std::string Conditions::program_log() const { return join_path(site_.work, "programs"); }

void Conditions::try_variation(size_t index) {
  const Variation& variation = variations()[index];
  bool is_prepared = false;
  try {
    if (variation.prepare != nullptr) variation.prepare(site_);
    is_prepared = true;
    if (run_probe(index, false) == run_probe(index, true))
      throw Failure(variation.usual_obstacle.empty() ? "it had no effect" : std::string(variation.usual_obstacle));
    varied_.set(index);
  } catch (const Failure& failure) {
    fail_if_signalled();
    with_namespaces_.reset(index);
    varied_[index] = is_prepared && !variation.without_namespaces.empty();
    not_varied_.push_back({std::string(variation.name), failure.what(), varied_[index]});
    if (varied_[index])
      not_varied_.back().reason += fmt::format("; canon changed only {}", variation.without_namespaces);
  }
}

std::string Conditions::run_probe(size_t variation, bool on) const {
  const VariationSet alone = VariationSet().set(variation);
  Process probe = setup(alone, on ? alone : VariationSet(),
                        {"/bin/sh", "-ec", std::string(variations()[variation].probe), site_.work})
                      .process;
  probe.log = join_path(site_.work, "probe.log");
  make_directories(probe.directory);
  const bool has_failed = run_process(probe).has_value();
  ::rmdir(probe.directory.c_str());
  std::string output = read_file(probe.log).head(4 * kib);
  if (has_failed || contains(output, "LD_PRELOAD")) throw Failure(explain_probe_error(output));
  return output;
}

Setup Conditions::setup(VariationSet varied, VariationSet on, std::vector<std::string> command) const {
  Setup setup{{std::move(command), usual_build_directory(site_), ""}};
  Process& process = setup.process;
  process.persona = ADDR_NO_RANDOMIZE;
  for (size_t i = 0; i < varied.size(); ++i) {
    const size_t options = setup.bwrap_options.size();
    if (varied[i]) variations()[i].apply(setup, site_, on[i]);
    if (!with_namespaces_[i]) setup.bwrap_options.resize(options);
  }
  process.environment["PWD"] = process.directory;
  if ((varied & made_with(Variation::Means::preload)).any()) {
    prepend(process.environment["LD_PRELOAD"], library_path(site_));
    process.environment[preload::log_variable] = program_log();
    // Otherwise a test program with AddressSanitizer refuses to start behind a preloaded library.
    prepend(process.environment["ASAN_OPTIONS"], "verify_asan_link_order=0");
  }
  // If one build needs bubblewrap, all get it, so that it is no difference between them.
  if ((varied & with_namespaces_).none()) return setup;
  std::vector<std::string> words{"bwrap",      "--dev-bind", "/",      "/",        "--ro-bind",
                                 site_.source, site_.source, "--bind", site_.work, site_.work};
  words.insert(words.end(), setup.bwrap_options.begin(), setup.bwrap_options.end());
  words.emplace_back("--");
  process.command.insert(process.command.begin(), words.begin(), words.end());
  // In a user namespace, chown fails with an error that fakeroot does not expect.
  process.environment["FAKEROOTDONTTRYCHOWN"] = "1";
  return setup;
}

void Conditions::note_programs_of(const std::string& command, const std::string& directory) {
  const std::string first =
      contains(command, "/") && !command.starts_with('/') ? join_path(directory, command) : command;
  unreached_programs_.merge(
      programs_without_library(fmt::format("{}{}\n{}", preload::with_library, first, read_file(program_log()).str())));
  write_file(program_log(), Blob());
}

std::vector<NotVaried> Conditions::not_varied() const {
  std::vector<NotVaried> all = not_varied_;
  if (unreached_programs_.empty()) return all;
  const std::string reason =
      "these programs are static, are written in Go, or ran without LD_PRELOAD: " +
      some_of({unreached_programs_.begin(), unreached_programs_.end()}, unreached_programs_.size());
  for (const std::string& name : names_of(varied_ & (variation_named("time") | variation_named("file-order"))))
    all.push_back({name, reason, true});
  return all;
}

}  // namespace canon

#include "normalizers/engine/node.h"

#include <fmt/core.h>

#include <array>

namespace canon {
namespace {

std::string outcome_of(Notice::About about) {
  switch (about) {
    case Notice::About::file: return "; left unchanged";
    case Notice::About::payload: return "; the uncompressed content was left unchanged";
    case Notice::About::group: return "; this file and all files that are tied to it by digests were left unchanged";
    case Notice::About::killed_run: break;
  }
  return "";
}

}  // namespace

std::string Notice::message() const {
  std::string text = kind == Kind::bug ? "a bug in canon, please report it: " + reason : reason;
  text += pass.empty() ? outcome_of(about) : fmt::format("; {} skipped", pass);
  return hint.empty() ? text : fmt::format("{} ({})", text, hint);
}

std::string_view Notice::kind_name() const {
  return std::array{"declined", "malformed", "stale", "bug"}.at(static_cast<size_t>(kind));
}

Node Node::unchanged(std::string_view name, const Blob& bytes) {
  Node node;
  node.name = name;
  node.input = node.output = bytes;
  return node;
}

const Notice* Node::refusal() const { return own_notices > 0 && notices[0].pass.empty() ? notices.data() : nullptr; }

void Node::restore(Notice why) {
  output = input;
  applied.clear();
  edits = Edits();
  is_relinked = false;
  changed_build_ids.clear();
  files_with_new_ids = 0;
  notices = {std::move(why)};
  own_notices = 1;
}

void Node::add_own_notice(Notice notice) {
  if (std::ranges::count(std::span(notices).first(own_notices), notice.reason, &Notice::reason) > 0) return;
  notices.insert(notices.begin() + static_cast<std::ptrdiff_t>(own_notices++), std::move(notice));
}

}  // namespace canon

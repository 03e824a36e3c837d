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

void PartNodes::add(Node part) {
  add_plain(part.name, part.input);
  if (!part.is_plain()) parts_.back().node = std::make_shared<const Node>(std::move(part));
}

void PartNodes::add_plain(std::string_view name, Blob content) {
  parts_.push_back({names_.append(name).size(), std::move(content), nullptr});
}

std::string_view PartNodes::name(size_t part) const {
  const size_t start = part > 0 ? parts_[part - 1].name_end : 0;
  return std::string_view(names_).substr(start, parts_[part].name_end - start);
}

std::shared_ptr<const Node> PartNodes::at(size_t part) const {
  const Stored& stored = parts_[part];
  return stored.node ? stored.node : std::make_shared<const Node>(Node::unchanged(name(part), stored.content));
}

Node Node::unchanged(std::string_view name, const Blob& bytes) {
  Node node;
  node.name = name;
  node.input = node.output = bytes;
  return node;
}

bool Node::is_plain() const {
  return handler == nullptr && !changed() && notices.empty() && label.empty() && !without_values && !is_relinked &&
         !excluded && !is_packed && !follows_members;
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

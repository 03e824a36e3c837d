#include "normalizers/engine/registry.h"

#include <array>

namespace canon {
namespace {

const Handler* find_first(const Blob& file, std::string_view name, int form, std::string_view role, bool read_only) {
  std::array<char, kib> buffer;
  const size_t size = std::min<u64>(buffer.size(), file.size());
  if (!file.in_memory()) file.read(0, {buffer.data(), size});
  const Head head{{file.in_memory() ? file.view().data() : buffer.data(), size}, name, file, role};
  for (const Handler& handler : handlers()) {
    if (handler.is_read_only == read_only && handler.forms.contains(form) && handler.sniff(head)) return &handler;
  }
  return nullptr;
}

}  // namespace

std::span<const Handler> handlers() {
  static const std::vector<Handler> table{
#define HANDLER(name) name##_handler(),
#define FLAVOR(Base, name)
#define LIST(name)
#include "normalizers/engine/handlers.inc"
#undef LIST
#undef FLAVOR
#undef HANDLER
  };
  return table;
}

std::span<const ListFormat* const> list_formats() {
  static const std::array table{
#define HANDLER(name)
#define FLAVOR(Base, name)
#define LIST(name) &name##_list,
#include "normalizers/engine/handlers.inc"
#undef LIST
#undef FLAVOR
#undef HANDLER
  };
  return table;
}

std::vector<std::string_view> format_names() {
  std::vector<std::string_view> names;
  for (const Handler& handler : handlers()) {
    if (!handler.is_read_only) names.insert(names.end(), handler.format_names.begin(), handler.format_names.end());
  }
  return names;
}

const Handler* find_handler(const Blob& file, std::string_view name, int form, std::string_view role) {
  return find_first(file, name, form, role, false);
}

const Handler* find_read_only_handler(const Blob& file, std::string_view name) {
  return find_first(file, name, current_form, {}, true);
}

std::span<const PassInfo> all_passes() {
  static const std::vector<PassInfo> passes = [] {
    std::vector<PassInfo> all{checksums_pass, own_checksums_pass};
    for (const Handler& handler : handlers()) all.insert(all.end(), handler.passes.begin(), handler.passes.end());
    std::ranges::stable_sort(all, {}, &PassInfo::name);
    std::vector<PassInfo> merged;
    for (const PassInfo& pass : all) {
      if (merged.empty() || merged.back().name != pass.name) merged.push_back(pass);
      Forms& forms = merged.back().forms;
      forms = {std::min(forms.first, pass.forms.first), std::max(forms.last, pass.forms.last)};
    }
    return merged;
  }();
  return passes;
}

}  // namespace canon

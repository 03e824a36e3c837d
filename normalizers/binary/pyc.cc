#include "formats/binary/pyc.h"

#include "normalizers/engine/registry.h"
#include "normalizers/linked/pyc_source.h"
#include "normalizers/shared/text_spans.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon::pyc {
namespace {

constexpr PassInfo references_pass{"pyc.references", "clear the reference flag of objects that nothing refers to"};
constexpr PassInfo sharing_pass{"pyc.sharing", "write equal objects once, and intern the strings that look like names",
                                Effect::preserves, since_form_2};
constexpr PassInfo time_pass{"pyc.mtime", "set the source mtime in the header to the source's new mtime"};
constexpr PassInfo zero_time_pass{"pyc.zero-mtime",
                                  "set the source mtime in the header to 0, for OSTree, where all files have mtime 0",
                                  Effect::changes_behaviour};
constexpr PassInfo build_root_pass{"pyc.build-root", "strip --build-root from the file names in tracebacks",
                                   Effect::changes_behaviour};

// marshal flags each object whose reference count is above one, which depends on the state of the compiling process.
void renumber(Module& module) {
  const auto clear_flag = [&](u32 offset) {
    store<u8>(module.bytes, offset, load<u8>(module.bytes, offset) ^ numbered_flag);
  };
  std::vector<bool> used(module.numbered.size());
  for (const Reference& reference : module.references) used[reference.number] = true;
  std::vector<u32> new_number(used.size());
  std::vector<u32> kept;
  for (size_t i = 0; i < used.size(); ++i) {
    new_number[i] = static_cast<u32>(kept.size());
    if (used[i]) {
      kept.push_back(module.numbered[i]);
    } else {
      clear_flag(module.numbered[i]);
    }
  }
  for (Reference& reference : module.references) {
    reference.number = new_number[reference.number];
    store<u32>(module.bytes, reference.offset + 1, reference.number);
  }
  module.numbered = std::move(kept);
  for (const u32 offset : std::exchange(module.idle_flags, {})) clear_flag(offset);
}

std::optional<TreeFile> open_source(const Context& context) {
  if (std::optional<TreeFile> elsewhere = context.source_in_image()) return elsewhere;
  const std::optional<size_t> source =
      context.tree != nullptr ? find_source(*context.tree, context.name) : std::nullopt;
  return source ? context.tree->open(*source) : std::nullopt;
}

bool is_current(const Module& module, u64 time_offset, const TreeFile& source) {
  return load<u32>(module.bytes, time_offset + 4) == static_cast<u32>(source.content.size()) &&
         is_source_time(load<u32>(module.bytes, time_offset), source);
}

// A cache that was stale stays so: it may hold other code than its source.
void follow(Module& module, u64 time_offset, const TreeFile& source, i64 new_time) {
  const i64 stale_time = new_time == 0 ? 1 : 0;
  store<u32>(module.bytes, time_offset,
             static_cast<u64>(is_current(module, time_offset, source) ? new_time : stale_time));
}

void fix_time(Module& module, const Context& context) {
  if (context.policy.enables(zero_time_pass.name)) return;
  const u64 offset = *module.time_offset;
  if (const std::optional<TreeFile> source = open_source(context)) {
    if (source->new_time) follow(module, offset, *source, *source->new_time);
    return;
  }
  // A source in another package or image layer may get the same epoch, which would make a stale cache current.
  const bool source_may_be_elsewhere =
      context.tree == nullptr || source_of(context.name).is_required || find_source(*context.tree, context.name);
  if (!context.gets_new_mtime() || (source_may_be_elsewhere && context.policy.preserves_signed())) return;
  store<u32>(module.bytes, offset, static_cast<u64>(context.clock.fix(load<u32>(module.bytes, offset))));
}

void zero_time(Module& module, const Context& context) {
  if (load<u32>(module.bytes, *module.time_offset) == 0) return;
  if (const std::optional<TreeFile> source = open_source(context))
    return follow(module, *module.time_offset, *source, 0);
  store<u32>(module.bytes, *module.time_offset, 0);
}

std::string with_file_names(const Module& module, const std::function<std::string(std::string_view)>& edit) {
  std::string bytes;
  size_t at = 0;
  for (const u32 offset : module.file_names) {
    const auto [name, size] = string_at(module, offset);
    bytes.append(module.bytes, at, offset - at).append(with_text(module, offset, edit(name)));
    at = offset + size;
  }
  return bytes.append(module.bytes, at);
}

std::string file_names_of(const Module& module) {
  std::vector<std::string_view> names;
  for (const u32 offset : module.file_names) {
    const std::string_view name = string_at(module, offset).first;
    if (names.empty() || names.back() != name) names.push_back(name);
  }
  return join(names, ", ");
}

template <auto edit>
void edit_time(Module& module, const Context& context) {
  if (!module.time_offset) return;
  context.edits.track(
      "source time", [&] { return Edits::Value(load<u32>(module.bytes, *module.time_offset)); },
      [&] { edit(module, context); });
}

void clear_unused_flags(Module& module, Edits& edits) {
  const auto flags = [&] { return Edits::Value(module.numbered.size(), module.idle_flags.size()); };
  edits.track("reference flags", flags, [&] { renumber(module); });
}

std::optional<Refusal> share_objects(Module& module, const Context& context) {
  const auto sharing = [&] {
    Edits::Value value;
    for (const Object& object : module.objects) value.add(type_of(load<u8>(module.bytes, object.begin)));
    return value;
  };
  try {
    context.edits.track("shared objects", sharing, [&] { module = read(with_equal_objects_shared(module)); });
  } catch (const Unsupported& obstacle) {
    return Refusal{obstacle.what(), {}};
  }
  return std::nullopt;
}

std::optional<Refusal> edit_file_names(Module& module, const Context& context,
                                       const std::function<std::string(std::string_view)>& edit) {
  const auto is_name = [&](u32 offset) { return std::ranges::binary_search(module.file_names, offset); };
  for (const Reference& reference : module.references) {
    if (reference.is_file_name != is_name(module.numbered[reference.number])) {
      return Refusal{"the source's file name is also a constant that the code reads", {}};
    }
  }
  std::string renamed = with_file_names(module, edit);
  const bool differs = renamed != module.bytes;
  context.edits.track(
      "file name", [&] { return Edits::Value(file_names_of(module)); },
      [&] {
        if (differs) module = read(std::move(renamed));
      });
  // Two names may have become equal. If objects cannot be shared, that pass has said so already.
  if (differs && context.policy.runs(sharing_pass)) share_objects(module, context);
  return std::nullopt;
}

std::optional<Refusal> strip_build_root(Module& module, const Context& context) {
  std::string_view root = context.policy.build_root;
  while (root.ends_with('/')) root.remove_suffix(1);
  if (root.empty()) return Refusal{"no build root is known", "--build-root names it"};
  return edit_file_names(module, context, [&](std::string_view name) {
    while (name.starts_with(root) && name.substr(root.size()).starts_with('/')) name.remove_prefix(root.size());
    return std::string(name);
  });
}

// Python reads a file name as UTF-8.
std::optional<Refusal> map_paths(Module& module, const Context& context) {
  return edit_file_names(module, context, [&](std::string_view name) {
    const std::string path = context.policy.path_map.apply(name);
    return utf8_prefix(path) == path ? path : std::string(name);
  });
}

Description describe(const Module& module, const Policy& policy) {
  const i64 time = module.time_offset ? load<u32>(module.bytes, *module.time_offset) : 0;
  std::string code = with_file_names(module, [](std::string_view) { return ""; });
  if (module.time_offset) store<u32>(code, *module.time_offset, 0);
  Description description = with_fields({
      time_field("source time", time, policy.enables(zero_time_pass.name) ? zero_time_pass.name : time_pass.name),
      noise_field("file name", file_names_of(module), build_root_pass.name),
      derived_field("reference flags", fingerprint(Blob(std::move(code))), references_pass.name),
  });
  // These are the two times that the compare form gives a cache beside its source.
  if (policy.profile == Profile::compare && time <= 1)
    description.fields[0].value =
        time == 0 ? "the same as the source's" : "not the source's, so Python ignores this file";
  description.is_complete = true;
  return description;
}

std::optional<Refusal> decline(const Module& module, const Policy& policy) {
  constexpr u16 last_magic_of_form_1 = 3627;
  if (since_form_2.contains(policy.form) || load<u16>(module.bytes, 0) <= last_magic_of_form_1) return std::nullopt;
  return Refusal{"form 1 does not read the bytecode of Python 3.15", {}};
}

bool sniff(const Head& head) { return has_magic(head.bytes, is_bytecode_name(head.name)); }

}  // namespace
}  // namespace canon::pyc

canon::Handler canon::pyc_handler() {
  using namespace pyc;
  return make_handler<Module>({
      .name = "pyc",
      .sniff = sniff,
      .read = [](const Blob& bytes,
                 SizeBudget& budget) { return pyc::read(read_whole(bytes), budget.limits_pieces()); },
      .write = [](const Module& module) { return Blob(module.bytes); },
      .passes = {{sharing_pass, share_objects},
                 {build_root_pass, strip_build_root},
                 {map_path_pass, map_paths},
                 {time_pass, always<edit_time<fix_time>>},
                 {zero_time_pass, always<edit_time<zero_time>>},
                 {references_pass, always<clear_unused_flags>}},
      .describe = describe,
      .decline = decline,
  });
}

#include "normalizers/linked/layers.h"

#include <fmt/core.h>

#include "formats/archive/tar/tar.h"
#include "formats/binary/pyc.h"
#include "normalizers/linked/pyc_source.h"

namespace canon {

Layers::Layers(const Tree& tree, const Plan& plan, const Policy& policy) : tree_(tree), plan_(plan), policy_(policy) {
  for (const Plan::Group* group : plan.groups()) {
    for (const Stack& stack : group->stacks) {
      caches_[&stack];
      for (const size_t layer : stack.size() > 1 ? stack : Stack()) {
        stacks_.emplace(layer, &stack);
        contents_[layer];
      }
    }
  }
}

bool Layers::may_change(size_t layer) const {
  const std::optional<TreeFile> file = tree_.open(layer);
  return file && file->can_change && !plan_.holds_back(layer) && !policy_.is_excluded(tree_.location(layer));
}

const Layers::Contents& Layers::contents_of(size_t layer) {
  return contents_.at(layer).get([&] {
    Contents contents{list_layer(layer, tree_.open(layer).value_or(TreeFile{}).content, policy_), {}};
    for (const LayerEntry& entry : contents.entries) contents.types[entry.name] = entry.type;
    return contents;
  });
}

const Layers::Caches& Layers::caches_of(const Stack& stack) {
  return caches_.at(&stack).get([&] {
    RootFileSystem root;
    for (const size_t layer : stack) root.unpack(contents_of(layer).entries);
    Caches caches;
    for (const auto& [path, file] : root.files()) {
      const LayerEntry* bytecode = is_bytecode_name(path) ? root.open(path) : nullptr;
      const LayerEntry* source =
          bytecode != nullptr && bytecode->source_time ? root.open(pyc::source_of(path).name) : nullptr;
      if (source == nullptr) continue;
      for (const LayerEntry* named : std::set{file.entry, bytecode})
        caches.emplace(std::pair(named->layer, std::string_view(named->name)), Cache{bytecode, source});
    }
    return caches;
  });
}

bool Layers::has_file_in_any_layer(size_t layer, std::string_view path) {
  const auto [first, last] = stacks_.equal_range(layer);
  return std::any_of(first, last, [&](const auto& stack) {
    return std::ranges::any_of(*stack.second, [&](size_t other) { return contents_of(other).types.contains(path); });
  });
}

bool Layers::has_symlink_in_lower_layer(size_t layer, std::string_view path) {
  const auto has_symlink = [&](size_t other) {
    const auto found = contents_of(other).types.find(path);
    return found != contents_of(other).types.end() && found->second == tar::symlink;
  };
  const auto [first, last] = stacks_.equal_range(layer);
  return std::any_of(first, last, [&](const auto& entry) {
    const Stack& stack = *entry.second;
    return std::any_of(std::next(std::find(stack.rbegin(), stack.rend(), layer)), stack.rend(), has_symlink);
  });
}

// Several images may share the layer. If the cache is stale in one of them, that one decides, since a stale cache that
// became current would run the wrong code.
const LayerEntry* Layers::source_of(size_t layer, std::string_view cache_name) {
  const LayerEntry* chosen = nullptr;
  int highest = -1;
  const auto [first, last] = stacks_.equal_range(layer);
  for (auto stack = first; stack != last; ++stack) {
    const auto [from, to] = caches_of(*stack->second).equal_range({layer, cache_name});
    for (auto found = from; found != to; ++found) {
      const auto [bytecode, source] = found->second;
      const bool is_stale = bytecode->source_time != static_cast<u32>(source->time);
      const int priority = (is_stale ? 2 : 0) + (gets_new_mtimes(source->layer) ? 1 : 0);
      if (priority > highest) chosen = source;
      highest = std::max(highest, priority);
    }
  }
  return chosen;
}

std::optional<std::string> Layers::find_mtime_obstacle(size_t layer, const Clock& clock) {
  const auto [first, last] = stacks_.equal_range(layer);
  for (auto stack = first; stack != last; ++stack) {
    for (const auto& [key, cache] : caches_of(*stack->second)) {
      const auto [bytecode, source] = cache;
      const auto is_current_at = [&cache](i64 time) { return cache.bytecode->source_time == static_cast<u32>(time); };
      if (source->layer != layer || is_current_at(source->time) == is_current_at(clock.fix(source->time))) continue;
      if (!bytecode->is_known_bytecode || !policy_.enables("pyc.mtime") || !may_change(bytecode->layer) ||
          policy_.is_excluded(tree_.location(bytecode->layer).member(bytecode->name)))
        return fmt::format("new mtimes would change whether Python loads {}, which canon cannot rewrite",
                           bytecode->name);
    }
  }
  return std::nullopt;
}

}  // namespace canon

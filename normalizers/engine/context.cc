// What a pass may ask about the files around its own.
#include "normalizers/engine/format.h"
#include "normalizers/linked/links.h"
#include "normalizers/linked/pyc_source.h"

namespace canon {
namespace {

bool holds_around(const Scope* scope, const std::function<bool(Links&)>& question) {
  while (scope != nullptr && !question(*scope->links)) scope = scope->outer;
  return scope != nullptr;
}

}  // namespace

bool Context::gets_new_mtime() const {
  if (tree == nullptr || tree->is_on_disk()) return is_entry && policy.touch;
  return tree->mtimes(scope->entry).has_value();
}

bool Context::has_module_hashes_nearby() const {
  return holds_around(scope, [](Links& links) { return !links.zip_records().java_module.empty(); });
}

bool Context::has_go_sum_nearby() const {
  return holds_around(scope, [](Links& links) { return !links.zip_records().go_sum.empty(); });
}

bool Context::needs_build_id(std::string_view id, u64 file_size) const {
  return holds_around(scope, [&](Links& links) { return links.needs_build_id(id, file_size); });
}

bool Context::fits_no_debug_file(std::string_view hex_id) const {
  return holds_around(scope, [](Links& links) { return !links.debug_file_ids().empty(); }) &&
         !holds_around(scope, [&](Links& links) { return links.debug_file_ids().contains(hex_id); });
}

bool Context::has_fixed_path_for(std::string_view hex_id) const {
  return holds_around(scope, [&](Links& links) {
    const bool can_follow = &links.tree() == tree && !tree->is_on_disk() && tree->can_rename();
    return !can_follow && links.build_id_paths().contains(hex_id);
  });
}

// Shipped files change in one transaction, which their family plans. A compare form needs none.
const elf::SharedStrings* Context::shared_strings(std::string_view hex_id) const {
  if (hex_id.empty()) return nullptr;
  if (policy.enables(build_id_pass.name)) return tree != nullptr ? scope->links->shared_strings(hex_id) : nullptr;
  const bool is_planned = new_build_ids != nullptr && new_build_ids->contains(hex_id);
  return is_planned ? new_build_ids->find(hex_id)->second.shared_strings.get() : nullptr;
}

std::optional<TreeFile> Context::source_in_image() const {
  const Scope* layer = tree != nullptr && !tree->is_on_disk() ? scope->outer : nullptr;
  const LayerEntry* source = layer != nullptr ? layer->links->layers().source_of(layer->entry, name) : nullptr;
  if (source == nullptr) return std::nullopt;
  if (const auto own = source->layer == layer->entry ? tree->find(source->name) : std::nullopt) return tree->open(*own);
  const bool moves = layer->links->layers().gets_new_mtimes(source->layer);
  return TreeFile{Blob::zeros(source->size), source->time,
                  moves ? std::optional(clock.fix(source->time)) : std::nullopt};
}

bool Context::is_symlink_in_lower_layer(std::string_view path) const {
  return scope != nullptr && scope->links->layers().has_symlink_in_lower_layer(scope->entry, path);
}

}  // namespace canon

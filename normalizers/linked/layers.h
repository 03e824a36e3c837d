// What the other layers of an image mean for the files of one. A bytecode cache and its source may lie in different
// layers, and so may a file and its signature, or a file and a symlink in its path.
#pragma once

#include "normalizers/linked/plan.h"
#include "normalizers/linked/root_file_system.h"
#include "support/lazy.h"

namespace canon {

// A layer is given as an entry of the tree. It is listed when it is first needed. Threads may share this class.
class Layers {
 public:
  Layers(const Tree& tree, const Plan& plan, const Policy& policy);

  // Whether this is a layer of an image that has several.
  bool is_stacked(size_t layer) const { return stacks_.contains(layer); }
  bool has_file_in_any_layer(size_t layer, std::string_view path);
  bool has_symlink_in_lower_layer(size_t layer, std::string_view path);

  // The source that Python pairs with this cache. Null when the cache is hidden, or has no source.
  const LayerEntry* source_of(size_t layer, std::string_view cache_name);
  bool gets_new_mtimes(size_t layer) const { return policy_.enables("tar.mtime") && may_change(layer); }
  // Why the layer's files have to keep their mtimes: a cache cannot be rewritten to follow them.
  std::optional<std::string> find_mtime_obstacle(size_t layer, const Clock& clock);

 private:
  using Stack = std::vector<size_t>;
  struct Contents {
    std::vector<LayerEntry> entries;
    std::map<std::string, char, std::less<>> types;
  };
  struct Cache {
    const LayerEntry* bytecode;
    const LayerEntry* source;
  };
  using Caches = std::multimap<std::pair<size_t, std::string_view>, Cache>;  // by each of their layers and names

  bool may_change(size_t layer) const;
  const Contents& contents_of(size_t layer);
  const Caches& caches_of(const Stack& stack);

  const Tree& tree_;
  const Plan& plan_;
  const Policy& policy_;
  std::multimap<size_t, const Stack*> stacks_;  // by each of their layers
  std::map<size_t, Lazy<Contents>> contents_;
  std::map<const Stack*, Lazy<Caches>> caches_;
};

}  // namespace canon

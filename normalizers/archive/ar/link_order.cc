// A linker loads from a library the first member that defines a symbol that it needs, and then what that member needs.
// So the order of the members decides three things:
//
//   1. which definition wins, when several members have one;
//   2. the order of initializers, and of the entries in tables;
//   3. which members are loaded at all. Equal COMDAT copies are harmless by themselves, but the member that is loaded
//      for one brings everything else that it holds or needs.
//
// Each check below looks for one way in which that can show. The cheap ones come first. All of them go through the
// members by name and content, so that both builds of a library get the same message.
#include "normalizers/archive/ar/link_order.h"

#include <fmt/core.h>

#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "normalizers/archive/ar/comdat.h"
#include "support/flat_map.h"
#include "support/os/parallel.h"
#include "support/text/text.h"

namespace canon {
namespace {

using Hazard = std::optional<std::string>;

struct Object {
  std::string_view name;
  const MemberFacts* facts = nullptr;
  bool has_initializer = false;
  bool initializer_is_exempt = false;
  std::set<std::string, std::less<>> table_sections = {};
  std::vector<ComdatCopy> shared_copies = {};
};

// The first two objects that define a symbol.
struct Definers {
  const Object* first;
  std::optional<std::string_view> comdat_group;
  const Object* second = nullptr;
};

std::string both(const Object& a, const Object& b) {
  return a.name == b.name ? fmt::format("two members named {}", a.name) : fmt::format("{} and {}", a.name, b.name);
}

std::string unreadable(const Object& object, std::string_view error) {
  return fmt::format("canon cannot check whether the order of {} matters: {}", object.name, error);
}

// A compiler gives a copy of these to every object that uses them, so no member is ever loaded for one.
bool is_compiler_helper(std::string_view symbol) {
  return symbol.starts_with("DW.ref.") || symbol.starts_with("__x86.get_pc_thunk.") ||
         is_one_of(symbol, {"__clang_call_terminate", "_.stapsdt.base", ".stapsdt.base"});
}

// A definition of one of these takes the place of the runtime's, even if the program never names it.
bool replaces_allocator(std::string_view symbol) {
  return is_one_of(symbol.substr(0, 4), {"_Znw", "_Zna", "_Zdl", "_Zda"}) ||
         is_one_of(symbol, {"malloc", "calloc", "realloc", "free"});
}

class HazardFinder {
 public:
  HazardFinder(const ar::Archive& archive, const LibraryFacts& facts) {
    std::vector<bool> indexed(facts.size());
    if (archive.index) {
      for (const ar::IndexEntry& entry : archive.index->entries) indexed[entry.member_id] = true;
    }
    // What is left out is plain data, which no linker loads.
    for (const ar::Member& member : archive.members) {
      const MemberFacts& known = *facts[member.id];
      if (member.role == ar::Role::file && (known.symbols_known || !known.opaque_format.empty() || indexed[member.id]))
        objects_.push_back({member.name, &known});
    }
    std::ranges::sort(objects_, [](const Object& a, const Object& b) {
      return std::tie(a.name, a.facts->bytes) < std::tie(b.name, b.facts->bytes);
    });
  }

  Hazard find(IostreamInitializers iostream_initializers) {
    if (Hazard hazard = find_opaque_member()) return hazard;
    if (Hazard hazard = find_duplicate_definitions()) return hazard;
    if (Hazard hazard = read_sections(iostream_initializers)) return hazard;
    if (Hazard hazard = find_ordered_initializers()) return hazard;
    if (Hazard hazard = find_ordered_tables()) return hazard;
    if (Hazard hazard = find_side_effect_of_choice()) return hazard;
    if (Hazard hazard = read_shared_copies()) return hazard;
    if (Hazard hazard = find_different_copies()) return hazard;
    return find_requested_copy();
  }

 private:
  Hazard find_opaque_member() const {
    for (const Object& object : objects_) {
      const std::string_view format = object.facts->opaque_format;
      if (object.facts->symbols_known && format.empty()) continue;
      return fmt::format("{} is {}, so canon cannot check whether the order matters", object.name,
                         format.empty() ? "an object of an unknown format" : format);
    }
    return std::nullopt;
  }

  // A linker takes the default version f@@V for f and for f@V.
  std::vector<std::string_view> other_names(std::string_view symbol) {
    const size_t at = symbol.find("@@");
    if (at == std::string_view::npos) return {};
    return {symbol.substr(0, at), made_names_.emplace_back(symbol).erase(at, 1)};
  }

  // Two members may define one symbol only in copies of one COMDAT group.
  Hazard find_duplicate_definitions() {
    size_t count = 0;
    for (const Object& object : objects_) count += object.facts->definitions.size();
    definers_.reserve(count);
    for (const Object& object : objects_) {
      for (const Definition& definition : object.facts->definitions) {
        std::optional<std::string_view> group;
        if (definition.comdat_group) group = object.facts->comdat_groups[*definition.comdat_group];
        if (Hazard hazard = define(definition.name, object, group)) return hazard;
        for (const std::string_view name : other_names(definition.name)) {
          if (Hazard hazard = define(name, object, std::nullopt)) return hazard;
        }
      }
    }
    return std::nullopt;
  }

  Hazard define(std::string_view symbol, const Object& object, std::optional<std::string_view> group) {
    Definers& definers = definers_.try_emplace(symbol, Definers{&object, group}).first.value();
    if (definers.first == &object) {
      if (group != definers.comdat_group) definers.comdat_group.reset();
      return std::nullopt;
    }
    if (!group || group != definers.comdat_group)
      return fmt::format("{} both define {}, and the first one wins", both(*definers.first, object), symbol);
    if (definers.second == nullptr) definers.second = &object;
    return std::nullopt;
  }

  Hazard read_each(const auto& is_wanted, const auto& read) {
    std::vector<Hazard> errors(objects_.size());
    parallel_for(objects_.size(), [&](size_t i) {
      Object& object = objects_[i];
      try {
        if (is_wanted(object)) read(object);
      } catch (const Malformed& error) {
        errors[i] = unreadable(object, error.what());
      }
    });
    const auto first = std::ranges::find_if(errors, &Hazard::has_value);
    return first == errors.end() ? std::nullopt : *first;
  }

  Hazard read_sections(IostreamInitializers iostream_initializers) {
    for (Object& object : objects_) {
      const SectionFacts& sections = object.facts->sections;
      if (!sections.error.empty()) return unreadable(object, sections.error);
      object.has_initializer = sections.has_initializer;
      object.initializer_is_exempt =
          iostream_initializers == IostreamInitializers::are_exempt && sections.only_sets_up_iostreams;
      object.table_sections = sections.tables;
    }
    return std::nullopt;
  }

  static bool has_real_initializer(const Object& object) {
    return object.has_initializer && !object.initializer_is_exempt;
  }

  // An exempt initializer still counts beside a real one, which may print and so need the streams.
  Hazard find_ordered_initializers() const {
    const auto real = std::ranges::find_if(objects_, has_real_initializer);
    if (real == objects_.end()) return std::nullopt;
    auto other = std::find_if(real + 1, objects_.end(), has_real_initializer);
    if (other == objects_.end()) other = std::ranges::find_if(objects_, &Object::initializer_is_exempt);
    if (other == objects_.end()) return std::nullopt;
    return both(*std::min(real, other), *std::max(real, other)) + " both have initializers, which run in member order";
  }

  static bool has_table(const Object& object) { return !object.table_sections.empty(); }

  Hazard find_ordered_tables() {
    const auto owner = std::ranges::find_if(objects_, has_table);
    if (owner == objects_.end()) return std::nullopt;
    // A section that looks ordinary in another member still joins a table of its name.
    const auto join_by_name = [&](Object& object) {
      const elf::Reader file(object.facts->bytes);
      for (const elf::Section& section : file.sections()) {
        if (owner->table_sections.contains(section.name)) object.table_sections = {std::string(section.name)};
      }
    };
    const auto is_other = [&](const Object& object) { return &object != &*owner; };
    if (Hazard hazard = read_each(is_other, join_by_name)) return hazard;
    for (const Object& other : objects_) {
      if (!is_other(other) || !has_table(other)) continue;
      const std::string members = both(*owner, other);
      const std::string& name = *other.table_sections.begin();
      if (owner->table_sections.contains(name))
        return fmt::format("{} both add to the section {}, in member order", members, name);
      // One pattern in a linker script can collect sections of different names.
      return fmt::format("{} have the sections {} and {}, which a linker script may join in member order", members,
                         *owner->table_sections.begin(), name);
    }
    return std::nullopt;
  }

  // The definers of a symbol, if a linker that needs it has to choose among them.
  const Definers* choice_for(std::string_view symbol) const {
    const auto found = definers_.find(symbol);
    return found == definers_.end() || found->second.second == nullptr ? nullptr : &found->second;
  }

  // What a program can notice of a member that is loaded, even if it never calls that member.
  static std::optional<std::string> side_effect(const Object& object,
                                                const std::unordered_set<std::string_view>& weakly_referenced) {
    if (has_real_initializer(object)) return fmt::format("the initializer of {}", object.name);
    if (has_table(object)) return fmt::format("the section {} of {}", *object.table_sections.begin(), object.name);
    for (const Definition& definition : object.facts->definitions) {
      if (weakly_referenced.contains(without_version(definition.name)) ||
          (!definition.comdat_group && replaces_allocator(definition.name)))
        return fmt::format("{} of {}", definition.name, object.name);
    }
    return std::nullopt;
  }

  static std::string_view without_version(std::string_view symbol) { return symbol.substr(0, symbol.find('@')); }

  // Walks back from the members with side effects to all members that need them, and looks for a shared copy there.
  Hazard find_side_effect_of_choice() const {
    if (std::ranges::none_of(definers_, [](const auto& entry) { return entry.second.second != nullptr; }))
      return std::nullopt;
    std::unordered_map<std::string_view, std::vector<const Object*>> users;
    std::unordered_set<std::string_view> weakly_referenced;
    for (const Object& object : objects_) {
      for (const Reference& reference : object.facts->references) {
        users[without_version(reference.name)].push_back(&object);
        if (reference.is_weak) weakly_referenced.insert(without_version(reference.name));
      }
    }
    // Each entry is a member, and the member with a side effect that it needs.
    std::deque<std::pair<const Object*, const Object*>> queue;
    std::unordered_set<const Object*> seen;
    for (const Object& object : objects_) {
      if (side_effect(object, weakly_referenced) && seen.insert(&object).second) queue.emplace_back(&object, &object);
    }
    for (; !queue.empty(); queue.pop_front()) {
      const auto [object, needed] = queue.front();
      for (const Definition& definition : object->facts->definitions) {
        const Definers* choice = choice_for(definition.name);
        if (choice != nullptr && !is_compiler_helper(definition.name)) {
          const Object* other = choice->first == object ? choice->second : choice->first;
          return fmt::format("{} both define {}, and the choice between them can pull in {}",
                             both(*std::min(object, other), *std::max(object, other)), definition.name,
                             *side_effect(*needed, weakly_referenced));
        }
        const auto found = users.extract(without_version(definition.name));
        if (!found) continue;
        for (const Object* user : found.mapped()) {
          if (seen.insert(user).second) queue.emplace_back(user, needed);
        }
      }
    }
    return std::nullopt;
  }

  Hazard read_shared_copies() {
    FlatMap<std::string_view, size_t> copies;
    for (const Object& object : objects_) {
      for (const std::string_view signature : object.facts->comdat_groups) ++copies[signature];
    }
    const auto is_shared = [&](std::string_view signature) { return copies.at(signature) > 1; };
    return read_each([&](const Object& object) { return std::ranges::any_of(object.facts->comdat_groups, is_shared); },
                     [&](Object& object) {
                       object.shared_copies = describe_comdat_copies(ObjectFile(object.facts->bytes), is_shared);
                     });
  }

  Hazard find_different_copies() const {
    std::unordered_map<std::string_view, std::pair<const Object*, const ComdatCopy*>> first_copies;
    for (const Object& object : objects_) {
      for (const ComdatCopy& copy : object.shared_copies) {
        const std::string_view signature = object.facts->comdat_groups.at(copy.group);
        const auto [owner, first] = first_copies.try_emplace(signature, &object, &copy).first->second;
        if (owner != &object && (!copy.digest || copy.digest != first->digest))
          return fmt::format("{} have copies of {} that may differ, and the first one wins", both(*owner, object),
                             signature);
      }
    }
    return std::nullopt;
  }

  // Code that uses an inline function has its own copy, so no member is loaded for it. An explicit instantiation is
  // different. Then any symbol of the loaded member can override a weak one in the program, which canon cannot see.
  Hazard find_requested_copy() const {
    const auto check = [&](std::string_view symbol) -> Hazard {
      const Definers* choice = choice_for(symbol);
      if (choice == nullptr) return std::nullopt;
      return fmt::format("{} both provide {} to other objects, and only the first one is linked for it",
                         both(*choice->first, *choice->second), symbol);
    };
    for (const Object& object : objects_) {
      std::vector<bool> is_for_others(object.facts->comdat_groups.size());
      for (const ComdatCopy& copy : object.shared_copies) is_for_others[copy.group] = copy.is_for_others;
      for (const auto& [name, group] : object.facts->definitions) {
        if (!group || !is_for_others[*group] || is_compiler_helper(name)) continue;
        if (Hazard hazard = check(name)) return hazard;
      }
      for (const Reference& reference : object.facts->references) {
        if (Hazard hazard = check(reference.name)) return hazard;
      }
    }
    return std::nullopt;
  }

  std::vector<Object> objects_;
  FlatMap<std::string_view, Definers> definers_;
  std::deque<std::string> made_names_;  // keys of definers_ that no object spells out
};

}  // namespace

std::optional<std::string> find_order_hazard(const ar::Archive& archive, const LibraryFacts& facts,
                                             IostreamInitializers iostream_initializers) {
  return HazardFinder(archive, facts).find(iostream_initializers);
}

}  // namespace canon

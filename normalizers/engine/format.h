// What a format tells the engine. A handler never recurses: it lists its parts, and the engine normalizes them.
#pragma once

#include <memory>

#include "normalizers/engine/derived_values.h"
#include "normalizers/engine/description.h"
#include "normalizers/engine/pass.h"
#include "normalizers/engine/policy.h"
#include "support/bytes/spool.h"

namespace canon {

class Tree;
struct Scope;

struct Head {
  std::string_view bytes;  // the first kilobyte
  std::string_view name;
  const Blob& file;
};

// One entry of a container.
struct Part {
  enum class Use : u8 {
    normalize,
    covered_by_signature,  // A signature or the like covers it.
    opaque,                // It is compared, but its bytes cannot change.
    alias,                 // another name of a part, as with hard links
  };
  std::string name;         // empty for the content of a compressed stream
  Blob* content = nullptr;  // null when it is no file
  Use use = Use::normalize;
  std::optional<i64> time;
  std::optional<i64> new_time;         // what the container's passes will make of it; none when they leave times alone
  bool time_is_local = false;          // a DOS time: rounded to two seconds, in an unknown zone
  std::string link_target = {};        // of a symlink
  std::string_view kept_because = {};  // why ship may not change it, which is reported if passes would

  bool can_change(const Policy& policy) const {
    return use != Use::opaque &&
           (!policy.preserves_signed() || (use != Use::covered_by_signature && kept_because.empty()));
  }
};

struct Parts {
  std::vector<Part> list;
  bool lists_build_ids = false;                 // in its metadata
  std::optional<Refusal> signed_contents = {};  // why a signature protects the parts, if the user should be told
};

struct Context {
  const Policy& policy;
  Clock clock;
  std::string_view name;       // within the container
  const Tree* tree = nullptr;  // of which the file is an entry
  const Scope* scope = nullptr;
  bool is_entry = true;                      // False for the content of a compressed stream.
  std::vector<bool> parts_with_passes = {};  // Node::has_enabled_passes, for each part

  // Whether the archive or directory that holds the file gives it a new mtime.
  bool gets_new_mtime() const;
  // Whether a file in the trees around this one may record a hash of the files inside a jar, or inside a Go module.
  bool has_module_hashes_nearby() const;
  bool has_go_sum_nearby() const;
  // Whether another file or a package's metadata depends on this build-id.
  bool needs_build_id(std::string_view id, u64 file_size) const;
  // For Part::new_time.
  std::optional<i64> time_after(std::string_view pass, i64 time) const {
    return policy.enables(pass) ? std::optional(clock.fix(time)) : std::nullopt;
  }
};

template <class Doc>
struct Pass {
  PassInfo info;
  std::optional<Refusal> (*run)(Doc&, const Context&);
};

// The members after `describe` may be left out.
template <class Doc>
struct Format {
  std::string_view name;
  bool (*sniff)(const Head&);
  Doc (*read)(const Blob&, SizeBudget&);
  Blob (*write)(const Doc&);
  std::vector<Pass<Doc>> passes;  // in the order in which they run
  Description (*describe)(const Doc&, const Policy&);
  std::optional<Refusal> (*decline)(const Doc&, const Policy&) = nullptr;  // reasons to leave the whole file alone
  std::optional<i64> (*own_date)(const Doc&) = nullptr;
  Parts (*parts)(Doc&, const Context&) = nullptr;
  void (*derive)(Doc&, DerivedValues&) = nullptr;
  void (*confirm)(const Doc&, const Blob& input, const Blob& output) = nullptr;  // throws Bug
  Forms forms = {};  // in which canon recognizes this format
};

// A Doc of any type.
class Document {
 public:
  Document() = default;
  Document(const Document&) = delete;
  Document& operator=(const Document&) = delete;
  virtual ~Document() = default;

  virtual std::unique_ptr<Document> copy() const = 0;
  virtual Blob write() const = 0;
  virtual std::optional<Refusal> run(size_t pass, const Context& context) = 0;
  virtual Description describe(const Policy& policy) const = 0;
  virtual std::optional<Refusal> decline(const Policy& policy) const = 0;
  virtual std::optional<i64> own_date() const = 0;
  virtual Parts parts(const Context& context) = 0;
  virtual void derive(DerivedValues& derived) = 0;
  virtual void confirm(const Blob& input, const Blob& output) const = 0;
};

struct Handler {
  std::string_view name;
  bool (*sniff)(const Head&);
  std::function<std::unique_ptr<Document>(const Blob&, SizeBudget&)> read;
  std::vector<PassInfo> passes;
  bool is_container;
  Forms forms;
};

template <class Doc>
class TypedDocument final : public Document {
 public:
  TypedDocument(const Format<Doc>& format, Doc doc) : format_(format), doc_(std::move(doc)) {}

  std::unique_ptr<Document> copy() const override { return std::make_unique<TypedDocument>(format_, doc_); }
  Blob write() const override { return format_.write(doc_); }
  std::optional<Refusal> run(size_t pass, const Context& context) override {
    return format_.passes[pass].run(doc_, context);
  }
  Description describe(const Policy& policy) const override { return format_.describe(doc_, policy); }
  std::optional<Refusal> decline(const Policy& policy) const override {
    return format_.decline ? format_.decline(doc_, policy) : std::nullopt;
  }
  std::optional<i64> own_date() const override { return format_.own_date ? format_.own_date(doc_) : std::nullopt; }
  Parts parts(const Context& context) override { return format_.parts ? format_.parts(doc_, context) : Parts{}; }
  void derive(DerivedValues& derived) override {
    if (format_.derive) format_.derive(doc_, derived);
  }
  void confirm(const Blob& input, const Blob& output) const override {
    if (format_.confirm) format_.confirm(doc_, input, output);
  }

 private:
  const Format<Doc>& format_;
  Doc doc_;
};

template <class Doc>
Handler make_handler(Format<Doc> format) {
  Handler handler{format.name, format.sniff, {}, {}, format.parts != nullptr, format.forms};
  for (const Pass<Doc>& pass : format.passes) handler.passes.push_back(pass.info);
  handler.read = [format = std::move(format)](const Blob& bytes, SizeBudget& budget) -> std::unique_ptr<Document> {
    return std::make_unique<TypedDocument<Doc>>(format, format.read(bytes, budget));
  };
  return handler;
}

// For a pass that never declines. `edit` takes the Doc, and the Context if it needs one.
template <auto edit, class Doc>
std::optional<Refusal> always(Doc& doc, const Context& context) {
  if constexpr (std::is_invocable_v<decltype(edit), Doc&>) {
    edit(doc);
  } else {
    edit(doc, context);
  }
  return std::nullopt;
}

// For a reader that unpacks nothing.
template <auto read>
auto read_plain(const Blob& bytes, SizeBudget& /*budget*/) {
  return read(bytes);
}

}  // namespace canon

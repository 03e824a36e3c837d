// A Format and its Doc without their types, so that the engine can treat all formats alike.
#pragma once

#include <memory>

#include "normalizers/engine/format.h"

namespace canon {

// What it takes to explain a file once it is written.
class Described {
 public:
  Described() = default;
  Described(const Described&) = delete;
  Described& operator=(const Described&) = delete;
  virtual ~Described() = default;

  virtual Description describe(const Policy& policy) const = 0;
  virtual std::optional<i64> own_date() const = 0;
};

// A file that has been read, with the flavors that it has.
class Document : public Described {
 public:
  virtual std::string_view format() const = 0;
  // In the order in which they run.
  virtual std::vector<PassInfo> passes() const = 0;
  virtual std::optional<Refusal> run(size_t pass, const Context& context) = 0;
  virtual Blob write() const = 0;
  virtual void derive(DerivedValues& derived) = 0;
  virtual void confirm(const Blob& input, const Blob& output) const = 0;

  // Why the whole file has to stay as it is.
  std::optional<Refusal> find_refusal(const Policy& policy) const;
  // Why only the files inside it have to.
  std::optional<Refusal> find_signature_on_parts(const Policy& policy) const { return find_protection(policy, true); }
  Parts parts(const Context& context);

 private:
  std::optional<Refusal> find_protection(const Policy& policy, bool of_parts) const;
  virtual Protections protections() const = 0;
  virtual std::optional<Refusal> decline(const Policy& policy) const = 0;
  virtual Parts list_parts(const Context& context) = 0;
};

struct Handler {
  std::string_view name;
  bool (*sniff)(const Head&);
  std::function<std::unique_ptr<Document>(const Blob&, const Origin&, SizeBudget&)> read;
  std::vector<std::string_view> format_names;  // its own, and those of the flavors that count as formats
  std::vector<PassInfo> passes;                // with those of all flavors
  bool is_container;
  bool is_read_only;
  Facts (*facts)(const Blob&);
  Forms forms;
};

template <class Doc>
class TypedDocument final : public Document {
 public:
  TypedDocument(const Format<Doc>& format, Doc doc, const Origin& origin)
      : format_(format), doc_(std::move(doc)), name_(format.name) {
    std::set<std::string_view> skipped;
    for (const Flavor<Doc>& flavor : format.flavors) {
      if (!flavor.forms.contains(origin.policy.form) || !flavor.matches(doc_, origin)) continue;
      flavors_.push_back(&flavor);
      if (flavor.prepare) flavor.prepare(doc_);
      if (flavor.is_format) name_ = flavor.name;
      for (const Pass<Doc>& pass : flavor.passes) passes_.push_back(&pass);
      for (const PassInfo& pass : flavor.skips) skipped.insert(pass.name);
    }
    for (const Pass<Doc>& pass : format.passes) {
      if (!skipped.contains(pass.info.name)) passes_.push_back(&pass);
    }
    for (const Flavor<Doc>* flavor : flavors_) {
      for (const Pass<Doc>& pass : flavor->last_passes) passes_.push_back(&pass);
    }
  }

  std::string_view format() const override { return name_; }
  std::vector<PassInfo> passes() const override {
    std::vector<PassInfo> infos;
    infos.reserve(passes_.size());
    for (const Pass<Doc>* pass : passes_) infos.push_back(pass->info);
    return infos;
  }
  std::optional<Refusal> run(size_t pass, const Context& context) override { return passes_[pass]->run(doc_, context); }
  Blob write() const override { return format_.write(doc_); }
  Description describe(const Policy& policy) const override {
    Description description = format_.describe ? format_.describe(doc_, policy) : Description();
    for (const Flavor<Doc>* flavor : flavors_) {
      if (flavor->describe) flavor->describe(doc_, description);
    }
    return description;
  }
  std::optional<i64> own_date() const override { return format_.own_date ? format_.own_date(doc_) : std::nullopt; }
  void derive(DerivedValues& derived) override {
    for (const Flavor<Doc>* flavor : flavors_) {
      if (flavor->derive) flavor->derive(doc_, derived);
    }
    if (format_.derive) format_.derive(doc_, derived);
  }
  void confirm(const Blob& input, const Blob& output) const override {
    if (format_.confirm) format_.confirm(doc_, input, output);
  }

 private:
  Protections protections() const override {
    Protections all = format_.protections ? format_.protections(doc_) : Protections();
    for (const Flavor<Doc>* flavor : flavors_) {
      if (flavor->protections) std::ranges::move(flavor->protections(doc_), std::back_inserter(all));
    }
    return all;
  }
  std::optional<Refusal> decline(const Policy& policy) const override {
    return format_.decline ? format_.decline(doc_, policy) : std::nullopt;
  }
  Parts list_parts(const Context& context) override {
    Parts parts = format_.parts ? format_.parts(doc_, context) : Parts{};
    for (const Flavor<Doc>* flavor : flavors_) {
      if (flavor->adjust_parts) flavor->adjust_parts(doc_, context, parts);
    }
    return parts;
  }

  const Format<Doc>& format_;
  Doc doc_;
  std::string_view name_;
  std::vector<const Flavor<Doc>*> flavors_;
  std::vector<const Pass<Doc>*> passes_;
};

template <class Doc>
Handler make_handler(Format<Doc> format) {
  Handler handler{format.name,  format.sniff, {}, {format.name}, {}, format.parts != nullptr, format.write == nullptr,
                  format.facts, format.forms};
  for (const Pass<Doc>& pass : format.passes) handler.passes.push_back(pass.info);
  for (const Flavor<Doc>& flavor : format.flavors) {
    if (flavor.is_format) handler.format_names.push_back(flavor.name);
    for (const Pass<Doc>& pass : flavor.passes) handler.passes.push_back(pass.info);
    for (const Pass<Doc>& pass : flavor.last_passes) handler.passes.push_back(pass.info);
  }
  handler.read = [format = std::move(format)](const Blob& bytes, const Origin& origin,
                                              SizeBudget& budget) -> std::unique_ptr<Document> {
    return std::make_unique<TypedDocument<Doc>>(format, format.read(bytes, budget), origin);
  };
  return handler;
}

}  // namespace canon

#include "formats/document/xml.h"

#include <expat.h>

#include <memory>

#include "support/text/text.h"

namespace canon::xml {
namespace {

// expat 2.9 deprecates these two calls, and Debian 12's expat lacks the ones that replace them.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
XML_Index event_offset(XML_Parser parser) { return XML_GetCurrentByteIndex(parser); }
int event_size(XML_Parser parser) { return XML_GetCurrentByteCount(parser); }
#pragma GCC diagnostic pop

class Parser {
 public:
  Parser(std::string_view document, const std::function<void(const Element&)>& visit)
      : document_(document), visit_(visit), parser_(XML_ParserCreate("UTF-8"), XML_ParserFree) {
    if (!parser_) throw std::bad_alloc();
    XML_SetUserData(parser_.get(), this);
    XML_SetElementHandler(
        parser_.get(),
        [](void* self, const char* name, const char** attributes) {
          guard(self, [&](Parser& own) { own.start(name, attributes); });
        },
        [](void* self, const char*) { guard(self, [](Parser& own) { own.end(); }); });
    // A DTD can define entities, whose text is not written where it counts.
    XML_SetStartDoctypeDeclHandler(parser_.get(), [](void* self, const char*, const char*, const char*, int) {
      guard(self, [](Parser&) { throw Unsupported("the XML has a DTD"); });
    });
  }

  void run() {
    // expat takes UTF-16 whatever it is told.
    require(!contains(document_.substr(0, 4), '\0'), "the XML is not in UTF-8");
    constexpr size_t piece_size = 16 * mib;
    for (size_t at = 0; at == 0 || at < document_.size(); at += piece_size) {
      const std::string_view piece = document_.substr(at, piece_size);
      const int is_last = at + piece_size >= document_.size() ? 1 : 0;
      if (XML_Parse(parser_.get(), piece.data(), static_cast<int>(piece.size()), is_last) == XML_STATUS_OK) continue;
      if (error_) std::rethrow_exception(error_);
      throw Malformed(fmt::format("the XML has an error at offset {}: {}", event_offset(parser_.get()),
                                  XML_ErrorString(XML_GetErrorCode(parser_.get()))));
    }
  }

 private:
  // Exceptions must not cross the C library, so one waits in `error_`.
  static void guard(void* self, const auto& work) noexcept {
    Parser& own = *static_cast<Parser*>(self);
    try {
      if (!own.error_) work(own);
    } catch (...) {
      own.error_ = std::current_exception();
      XML_StopParser(own.parser_.get(), XML_FALSE);
    }
  }

  std::string_view current_tag() const {
    return document_.substr(static_cast<size_t>(event_offset(parser_.get())),
                            static_cast<size_t>(event_size(parser_.get())));
  }

  void start(const char* name, const char** attributes) {
    constexpr size_t deepest = 100;
    require(open_.size() < deepest, "the XML is nested more than 100 deep");
    Element& element = open_.emplace_back(Element{name, current_tag(), {}, {}, {}});
    // In a well-formed tag, the quoted pieces are the values, in order.
    for (std::string_view rest = element.whole; *attributes != nullptr; attributes += 2) {
      rest.remove_prefix(rest.find_first_of("\"'"));
      const char quote = rest[0];
      rest.remove_prefix(1);
      element.attributes.push_back({attributes[0], attributes[1], take_until(rest, quote)});
    }
  }

  void end() {
    Element element = std::move(open_.back());
    open_.pop_back();
    const std::string_view start_tag = element.whole;
    const std::string_view end_tag = start_tag.ends_with("/>") ? start_tag.substr(start_tag.size()) : current_tag();
    element.content = {start_tag.end(), end_tag.begin()};
    element.whole = {start_tag.begin(), end_tag.end()};
    if (open_.size() == 1) visit_(element);
    if (open_.size() > 1) open_.back().children.push_back(std::move(element));
  }

  std::string_view document_;
  const std::function<void(const Element&)>& visit_;
  std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> parser_;
  std::vector<Element> open_;
  std::exception_ptr error_;
};

}  // namespace

const Attribute& Element::attribute(std::string_view attribute_name) const {
  static const Attribute missing;
  const auto found = std::ranges::find(attributes, attribute_name, &Attribute::name);
  return found == attributes.end() ? missing : *found;
}

const Element& Element::child(std::string_view child_name) const {
  static const Element missing;
  const auto found = std::ranges::find(children, child_name, &Element::name);
  return found == children.end() ? missing : *found;
}

void for_each_child_of_root(std::string_view document, const std::function<void(const Element&)>& visit) {
  Parser(document, visit).run();
}

}  // namespace canon::xml

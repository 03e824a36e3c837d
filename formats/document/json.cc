// nlohmann's parser gives no positions. So it reads through an iterator that tells how far it has come.
#include "formats/document/json.h"

#include <nlohmann/json.hpp>
#include <set>

#include "support/text/text.h"

namespace canon::json {
namespace {

constexpr size_t most_values = 1'000'000;

struct TellingIterator {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  const char* at;
  size_t* consumed;

  const char& operator*() const { return *at; }
  TellingIterator& operator++() {
    ++at;
    ++*consumed;
    return *this;
  }
  bool operator==(const TellingIterator& other) const { return at == other.at; }
};

class Builder final : public nlohmann::json_sax<nlohmann::json> {
 public:
  explicit Builder(std::string_view document) : document_(document) {}

  Value build() {
    const char* start = document_.data();
    nlohmann::json::sax_parse(TellingIterator{start, &consumed_}, TellingIterator{start + document_.size(), &consumed_},
                              this);
    return std::move(open_[0].items.at(0));
  }

  bool null() override { return add({}); }
  bool boolean(bool /*value*/) override { return add({}); }
  bool binary(binary_t& /*value*/) override { return add({}); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return add({}); }
  bool number_integer(number_integer_t /*value*/) override { return add({}); }

  // The parser has read one byte more, unless the document ends here.
  bool number_unsigned(number_unsigned_t value) override {
    const size_t size = std::to_string(value).size();
    const size_t end = consumed_ - (is_digit(document_[consumed_ - 1]) ? 0 : 1);
    return add({Value::Kind::number, {}, {}, document_.substr(end - size, size), {}});
  }

  // The parser has just read the closing quote. Any quote inside the string has a backslash in front.
  bool string(string_t& value) override {
    const size_t end = consumed_ - 1;
    size_t quote = document_.rfind('"', end - 1);
    while (quote > 0 && document_[quote - 1] == '\\') quote = document_.rfind('"', quote - 1);
    return add({Value::Kind::string, {}, std::move(value), document_.substr(quote + 1, end - quote - 1), {}});
  }

  bool key(string_t& name) override {
    key_ = std::move(name);
    return true;
  }
  bool start_object(size_t /*count*/) override { return open(Value::Kind::object); }
  bool start_array(size_t /*count*/) override { return open(Value::Kind::array); }
  bool end_array() override { return close(); }
  bool end_object() override {
    std::set<std::string_view> keys;
    for (const Value& item : open_.back().items) {
      if (!keys.insert(item.key).second)
        throw Malformed(
            fmt::format("the JSON object that ends at offset {} has the key '{}' twice", consumed_, item.key));
    }
    return close();
  }

  bool parse_error(size_t position, const std::string& /*token*/,
                   const nlohmann::detail::exception& /*error*/) override {
    throw Malformed(fmt::format("the JSON has a syntax error at offset {}", position));
  }

 private:
  bool add(Value value) {
    if (++values_ > most_values) throw Unsupported("the JSON holds more than a million values, which is canon's limit");
    value.key = std::exchange(key_, {});
    open_.back().items.push_back(std::move(value));
    return true;
  }

  bool open(Value::Kind kind) {
    constexpr size_t deepest = 100;
    require(open_.size() <= deepest, "the JSON is nested more than 100 deep");
    open_.emplace_back().kind = kind;
    open_.back().key = std::exchange(key_, {});
    return true;
  }

  bool close() {
    Value value = std::move(open_.back());
    open_.pop_back();
    key_ = value.key;
    return add(std::move(value));
  }

  std::string_view document_;
  size_t consumed_ = 0;
  size_t values_ = 0;
  std::string key_;
  std::vector<Value> open_{1};  // The first one is only a holder for the document's value.
};

}  // namespace

const Value& Value::operator[](std::string_view member) const {
  static const Value missing;
  const auto found = std::ranges::find(items, member, &Value::key);
  return kind == Kind::object && found != items.end() ? *found : missing;
}

Value parse(std::string_view document) {
  if (document.size() > 64 * mib) throw Unsupported("the JSON is larger than 64 MiB");
  return Builder(document).build();
}

}  // namespace canon::json

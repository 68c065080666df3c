#include "controller/wiring/yaml_documents.hpp"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <sstream>

namespace polydra::controller::wiring {
namespace {

constexpr std::size_t max_documents = 10'000;
// Roughly the memory that the result takes.
constexpr std::size_t max_weight = 64 * core::mib;
constexpr std::size_t value_weight = 64;

Json plain_scalar(const std::string& text) {
  if (text == "true" || text == "True" || text == "TRUE") return true;
  if (text == "false" || text == "False" || text == "FALSE") return false;
  if (text.empty() || (!core::is_digit(text.front()) && text.front() != '-')) return text;
  auto number = Json::parse(text, nullptr, false);
  return number.is_number() ? number : Json(text);
}

// From events, since the library's own tree shares aliased nodes, and may even have cycles.
class JsonBuilder final : public YAML::EventHandler {
 public:
  std::vector<Json> take() { return std::move(documents_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // A stray comma makes the parser find an empty document at the same place for ever.
    if (mark.pos == last_start_) fail(mark, "no value can start here");
    last_start_ = mark.pos;
    if (documents_.size() == max_documents)
      fail(mark, fmt::format("there are more documents than the limit of {}", max_documents));
    anchors_.clear();
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    spend(mark, value_weight);
    add(mark, {nullptr, value_weight}, anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    const bool typed =
        tag == "?" || tag.ends_with(":int") || tag.ends_with(":float") || tag.ends_with(":bool");
    const auto weight = value_weight + text.size();
    spend(mark, weight);
    add(mark, {typed && !expects_key() ? plain_scalar(text) : Json(text), weight}, anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) fail(mark, "an alias stands inside its own anchor");
    spend(mark, found->second.weight);
    check_depth(mark, found->second.depth);
    add(mark, found->second, YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(mark, Json::array(), anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(mark, Json::object(), anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Value {
    Json json;
    std::size_t weight = 0;
    std::size_t depth = 0;
  };
  struct Collection {
    Value value;
    YAML::Mark mark;
    YAML::anchor_t anchor;
    std::optional<std::string> key{};
  };

  [[noreturn]] static void fail(const YAML::Mark& mark, const std::string& why) {
    throw YAML::ParserException(mark, why);
  }

  // The map's own keys win, and then those of earlier maps.
  static void merge(const YAML::Mark& mark, Json& map) {
    if (!map.contains("<<")) return;
    auto sources = std::move(map["<<"]);
    map.erase("<<");
    if (!sources.is_array()) sources = Json::array({sources});
    for (const auto& source : sources) {
      if (!source.is_object()) fail(mark, "<< must be given a map, or a list of maps");
      map.insert(source.begin(), source.end());
    }
  }

  [[nodiscard]] bool expects_key() const {
    return !open_.empty() && open_.back().value.json.is_object() && !open_.back().key;
  }

  void spend(const YAML::Mark& mark, std::size_t weight) {
    spent_ += weight;
    if (spent_ > max_weight) {
      fail(mark, fmt::format("with its aliases expanded, this is larger than the limit of {} MiB",
                             max_weight / core::mib));
    }
  }

  void check_depth(const YAML::Mark& mark, std::size_t more) const {
    if (open_.size() + more > core::max_json_depth)
      fail(mark, fmt::format("nested deeper than the limit of {} levels", core::max_json_depth));
  }

  void open(const YAML::Mark& mark, Json empty, YAML::anchor_t anchor) {
    spend(mark, value_weight);
    check_depth(mark, 1);
    open_.push_back({{std::move(empty), value_weight, 1}, mark, anchor});
  }

  void close() {
    auto done = std::move(open_.back());
    open_.pop_back();
    merge(done.mark, done.value.json);
    add(done.mark, std::move(done.value), done.anchor);
  }

  void add(const YAML::Mark& mark, Value value, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      spend(mark, value.weight);
      anchors_.insert_or_assign(anchor, value);
    }
    if (open_.empty()) {
      if (!value.json.is_null()) documents_.push_back(std::move(value.json));
      return;
    }
    auto& parent = open_.back();
    parent.value.weight += value.weight;
    parent.value.depth = std::max(parent.value.depth, value.depth + 1);
    if (parent.value.json.is_array()) {
      parent.value.json.push_back(std::move(value.json));
    } else if (parent.key) {
      parent.value.json[*parent.key] = std::move(value.json);
      parent.key.reset();
    } else {
      const auto key = scalar_text(value.json);
      if (!key) fail(mark, "a key must be text");
      if (parent.value.json.contains(*key))
        fail(mark, fmt::format("the key {} is repeated; is a --- missing?", quote(*key)));
      parent.key = key;
    }
  }

  std::vector<Json> documents_;
  std::vector<Collection> open_;
  std::map<YAML::anchor_t, Value> anchors_;
  std::size_t spent_ = 0;
  int last_start_ = -1;
};

// Objects one after another, as jq prints them. Nothing if the text is anything else.
std::optional<std::vector<Json>> json_documents(std::string_view text, const std::string& file) {
  std::istringstream stream{std::string(text)};
  std::vector<Json> documents;
  while ((stream >> std::ws).peek() == '{' && documents.size() < max_documents) {
    const auto start = static_cast<std::size_t>(stream.tellg());
    try {
      // Only to find the end; parse_json then bounds the depth.
      Json whole;
      stream >> whole;
    } catch (const Json::exception&) {
      return std::nullopt;
    }
    const auto end = static_cast<std::size_t>(stream.tellg());
    documents.push_back(core::parse_json(text.substr(start, end - start), file));
  }
  return stream.eof() ? std::optional(std::move(documents)) : std::nullopt;
}

}  // namespace

std::vector<Json> parse_documents(std::string_view text, const std::string& file) {
  text = core::without_bom(text, file);
  if (text.size() > max_yaml_size)
    throw Error("{} is larger than the limit of {} bytes", file, max_yaml_size);
  if (!core::is_utf8(text) || text.find('\0') != std::string_view::npos)
    throw Error("{} is not text in UTF-8", file);
  // The YAML parser lacks some of JSON, such as surrogate pairs.
  if (auto documents = json_documents(text, file)) return std::move(*documents);

  std::string lines;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i, 2) != "\r\n") lines += text[i];
  }
  std::istringstream stream(lines);
  JsonBuilder builder;
  try {
    for (YAML::Parser parser(stream); parser.HandleNextDocument(builder);) {
    }
  } catch (const YAML::Exception& error) {
    throw Error("{}:{}: {}", file, error.mark.line + 1, core::printable(error.msg));
  }
  return builder.take();
}

std::optional<std::string> scalar_text(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_number() || value.is_boolean()) return to_text(value);
  return std::nullopt;
}

}  // namespace polydra::controller::wiring

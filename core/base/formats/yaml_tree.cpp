// This uses libyaml, of which kubectl's parser is a port. It neither recurses nor looks far ahead.
#include "core/base/formats/yaml_tree.hpp"

#include <yaml.h>

#include <boost/locale/encoding_utf.hpp>
#include <map>

#include "core/base/error.hpp"
#include "core/base/files.hpp"
#include "core/base/formats/lookalikes.hpp"
#include "core/base/json.hpp"
#include "core/base/text.hpp"

namespace polydra::core {
namespace {

constexpr std::size_t max_documents = 10'000;
constexpr std::size_t max_weight = 64 * mib;
constexpr std::size_t node_weight = 128;
/// YAML's own limit.
constexpr std::size_t longest_key = 1024;

std::string from_utf16(std::string_view bytes) {
  const std::size_t high = bytes[0] == '\xfe' ? 0 : 1;
  const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(bytes[at]); };
  std::u16string units;
  for (std::size_t i = 0; i + 1 < bytes.size(); i += 2)
    units += static_cast<char16_t>(byte(i + high) << 8 | byte(i + 1 - high));
  return boost::locale::conv::utf_to_utf<char>(units);
}

/// UTF-8 with \n for line ends. Files that were joined have a byte order mark at any line's start.
std::string normalized(std::string_view content) {
  constexpr std::string_view mark = "\xef\xbb\xbf";
  std::string converted;
  if (content.starts_with("\xff\xfe") || content.starts_with("\xfe\xff"))
    content = converted = from_utf16(content);
  std::string text;
  text.reserve(content.size());
  while (!content.empty()) {
    if ((text.empty() || text.back() == '\n') && content.starts_with(mark)) {
      content.remove_prefix(mark.size());
    } else {
      text += content[0] == '\r' ? '\n' : content[0];
      content.remove_prefix(content.starts_with("\r\n") ? 2 : 1);
    }
  }
  return text;
}

/// Lines count from 0, as in the library.
std::string_view line_at(std::string_view text, std::size_t number) {
  for (; number > 0 && !text.empty(); --number)
    text.remove_prefix(std::min(text.find('\n'), text.size() - 1) + 1);
  return text.substr(0, text.find('\n'));
}

// No message quotes a line, since it may hold a credential.
class Events {
 public:
  Events(std::string text, const std::string& file) : text_(std::move(text)), file_(file) {
    if (yaml_parser_initialize(&parser_) == 0) throw std::bad_alloc();
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const unsigned char*>(text_.data()),
                                 text_.size());
    yaml_parser_set_encoding(&parser_, YAML_UTF8_ENCODING);
  }
  Events(const Events&) = delete;
  Events& operator=(const Events&) = delete;
  ~Events() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }

  const yaml_event_t& next() {
    yaml_event_delete(&event_);
    if (yaml_parser_parse(&parser_, &event_) == 1) return event_;
    if (parser_.error == YAML_MEMORY_ERROR) throw std::bad_alloc();
    throw parser_.error == YAML_READER_ERROR ? encoding_error() : syntax_error();
  }

 private:
  [[nodiscard]] Error encoding_error() const {
    if (text_.substr(0, 4).find('\0') != std::string::npos)
      return Error(
          "{} is saved as UTF-32, or as UTF-16 without a byte order mark; save it as UTF-8", file_);
    const auto before = std::string_view(text_).substr(0, parser_.problem_offset);
    const auto line = std::ranges::count(before, '\n');
    if (!is_utf8(line_at(text_, line)))
      return Error("{}:{}: this is not text in UTF-8; save the file as UTF-8", file_, line + 1);
    return Error("{}:{}: this is not text, since it has the control character U+{:04X}; delete it",
                 file_, line + 1, parser_.problem_value);
  }

  [[nodiscard]] Error syntax_error() const {
    const auto line = parser_.problem_mark.line;
    const auto start = parser_.context != nullptr ? parser_.context_mark.line : line;
    auto problem = std::string(parser_.problem);
    if (parser_.context != nullptr)
      problem += fmt::format(" {} that starts on line {}", parser_.context, start + 1);
    // The parser often notices a line late.
    for (const auto suspect : {line, line - std::min<std::size_t>(line, 1), start}) {
      const auto text = line_at(text_, suspect);
      if (text.substr(std::min(text.find_first_not_of(" -"), text.size())).starts_with('\t')) {
        return Error("{}:{}: not valid YAML: this line is indented with a tab; use spaces", file_,
                     suspect + 1);
      }
      if (text.starts_with("```")) {
        return Error("{}:{}: not valid YAML: this line is a Markdown code fence; delete it", file_,
                     suspect + 1);
      }
      if (const auto* odd = first_lookalike(text.substr(0, text.find('#')))) {
        return Error("{}:{}: not valid YAML: {}; line {} has {}", file_, line + 1, problem,
                     suspect + 1, odd->advice);
      }
    }
    return Error("{}:{}: not valid YAML: {}", file_, line + 1, problem);
  }

  const std::string text_;
  const std::string& file_;
  yaml_parser_t parser_{};
  yaml_event_t event_{};
};

std::string text_from(const yaml_char_t* text) {
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

class TreeBuilder {
 public:
  explicit TreeBuilder(const std::string& file) : file_(file) {}

  std::vector<YamlNode::Pointer> build(Events& events) {
    while (true) {
      const auto& event = events.next();
      line_ = event.start_mark.line + 1;
      if (event.type == YAML_STREAM_END_EVENT) return std::move(documents_);
      handle(event);
    }
  }

 private:
  using Kind = YamlNode::Kind;
  struct Unfinished {
    YamlNode node;
    std::string anchor;
  };

  void handle(const yaml_event_t& event) {
    switch (event.type) {
      case YAML_DOCUMENT_START_EVENT:
        if (documents_.size() == max_documents)
          fail(fmt::format("there are more documents than the limit of {}", max_documents));
        return anchors_.clear();
      case YAML_SCALAR_EVENT:
        return scalar(event);
      case YAML_ALIAS_EVENT:
        return alias(text_from(event.data.alias.anchor));
      case YAML_SEQUENCE_START_EVENT:
        return open(Kind::list, text_from(event.data.sequence_start.anchor));
      case YAML_MAPPING_START_EVENT:
        return open(Kind::map, text_from(event.data.mapping_start.anchor));
      case YAML_SEQUENCE_END_EVENT:
      case YAML_MAPPING_END_EVENT:
        return close();
      default:
        return;
    }
  }

  [[noreturn]] void fail(std::string_view why) const {
    throw Error("{}:{}: {}", file_, line_, why);
  }

  void account(std::size_t weight, std::size_t depth) {
    spent_ += weight;
    if (spent_ > max_weight) {
      fail(fmt::format("with its aliases expanded, this is larger than the limit of {} MiB",
                       max_weight / mib));
    }
    if (open_.size() + depth > max_json_depth)
      fail(
          fmt::format("not valid YAML: nested deeper than the limit of {} levels", max_json_depth));
  }

  void scalar(const yaml_event_t& event) {
    const auto& given = event.data.scalar;
    const auto tag = text_from(given.tag);
    const bool is_typed = tag.empty() ? given.style == YAML_PLAIN_SCALAR_STYLE
                                      : tag == YAML_INT_TAG || tag == YAML_FLOAT_TAG ||
                                            tag == YAML_BOOL_TAG || tag == YAML_NULL_TAG;
    account(node_weight + given.length, 0);
    finish({{.is_typed = is_typed,
             .line = line_,
             .text = {reinterpret_cast<const char*>(given.value), given.length},
             .weight = node_weight + given.length},
            text_from(given.anchor)});
  }

  void alias(const std::string& name) {
    if (std::ranges::any_of(open_, [&](const auto& one) { return one.anchor == name; }))
      fail("an alias stands inside its own anchor");
    const auto found = anchors_.find(name);
    if (found == anchors_.end())
      fail("this alias has no anchor before it; put a value that starts with * in quotes");
    account(found->second->weight, found->second->depth);
    add(found->second);
  }

  void open(Kind kind, std::string anchor) {
    account(node_weight, 1);
    open_.push_back(
        {{.kind = kind, .line = line_, .weight = node_weight, .depth = 1}, std::move(anchor)});
  }

  void close() {
    auto done = std::move(open_.back());
    open_.pop_back();
    finish(std::move(done));
  }

  void finish(Unfinished done) {
    auto node = std::make_shared<const YamlNode>(std::move(done.node));
    if (!done.anchor.empty()) anchors_[done.anchor] = node;
    add(std::move(node));
  }

  void add(YamlNode::Pointer node) {
    if (open_.empty()) return documents_.push_back(std::move(node));
    auto& parent = open_.back().node;
    if (parent.kind == Kind::map && parent.children.size() % 2 == 0) {
      if (node->kind != Kind::scalar) fail("a key must be text; is a {{ template }} left in?");
      require_as_it_looks(*node, file_);
    }
    parent.weight += node->weight;
    parent.depth = std::max(parent.depth, node->depth + 1);
    parent.children.push_back(std::move(node));
  }

  const std::string& file_;
  std::vector<YamlNode::Pointer> documents_;
  std::vector<Unfinished> open_;
  std::map<std::string, YamlNode::Pointer> anchors_;
  std::size_t spent_ = 0;
  std::size_t line_ = 0;
};

/// `before` and `after` are the rest of the scalar.
bool stands_for_syntax(const Lookalike& odd, std::string_view before, std::string_view after) {
  switch (odd.kind) {
    case Lookalike::Kind::space:
    case Lookalike::Kind::invisible:
      return before.empty() || after.empty() || before == "-" || after.starts_with('#') ||
             (before.ends_with(':') && before.size() < longest_key &&
              before.find(' ') == std::string_view::npos);
    case Lookalike::Kind::quote: {
      const auto* last =
          after.size() < 3 ? nullptr : first_lookalike(after.substr(after.size() - 3));
      return before.empty() && last != nullptr && last->kind == odd.kind;
    }
    case Lookalike::Kind::dash:
      return before.empty() && after.starts_with(' ');
    default:
      return false;
  }
}

}  // namespace

std::vector<YamlNode::Pointer> read_yaml_trees(std::string_view content, const std::string& file) {
  Events events(normalized(content), file);
  return TreeBuilder(file).build(events);
}

void require_as_it_looks(const YamlNode& scalar, const std::string& file) {
  if (!scalar.is_typed) return;
  const std::string_view text = scalar.text;
  for (std::size_t at = 0; at < text.size();) {
    const auto character = first_character(text.substr(at));
    const auto* odd = find_lookalike(character.code.value_or(0));
    if (odd != nullptr &&
        stands_for_syntax(*odd, text.substr(0, at), text.substr(at + character.length))) {
      throw Error("{}:{}: this has {}, or else put the text in straight quotes", file, scalar.line,
                  odd->advice);
    }
    at += character.length;
  }
}

}  // namespace polydra::core

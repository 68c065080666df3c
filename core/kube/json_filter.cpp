#include "core/kube/json_filter.hpp"

#include <algorithm>

#include "core/base/json.hpp"
#include "core/http/client.hpp"

namespace polydra::core {
namespace {

// About what a parsed value takes beside its text: its node in a map, and its own allocation.
constexpr std::size_t memory_per_value = 128;
// Stands for a value that was over the limit. To text_of, items_of and their like, it is empty.
constexpr std::string_view omission = R"({"$omitted":true})";

std::string_view take_until(std::string_view& text, std::string_view ends) {
  const auto taken = text.substr(0, text.find_first_of(ends));
  text.remove_prefix(taken.size());
  return taken;
}

bool take_prefix(std::string_view& text, char c) {
  const bool found = text.starts_with(c);
  text.remove_prefix(found ? 1 : 0);
  return found;
}

void read_fields(std::string_view& text, Fields& fields) {
  while (!text.empty() && !take_prefix(text, '}')) {
    if (take_prefix(text, ' ')) continue;
    auto& field = fields.members[std::string(take_until(text, " {}["))];
    if (take_prefix(text, '[')) {
      const std::string key(take_until(text, "="));
      take_prefix(text, '=');
      field.keeps_item = [key, wanted = std::string(take_until(text, "]"))](const Json& item) {
        const auto& value = member(item, key);
        return (value.is_string() ? text_of(item, key) : to_text(value)) == wanted;
      };
      take_prefix(text, ']');
    }
    if (take_prefix(text, '{')) read_fields(text, field);
  }
}

}  // namespace

Fields Fields::parse(std::string_view text) {
  Fields fields;
  read_fields(text, fields);
  return fields;
}

JsonFilter::JsonFilter(Fields fields, std::string what, std::size_t field_limit)
    : fields_(std::move(fields)), what_(std::move(what)), field_limit_(field_limit) {}

std::vector<Json> JsonFilter::feed(std::string_view chunk) {
  std::vector<Json> objects;
  for (const char c : chunk) {
    if (in_string_) {
      in_string_ = escaped_ || c != '"';
      escaped_ = !escaped_ && c == '\\';
      keep(c);
    } else if (c != ' ' && c != '\n' && c != '\r' && c != '\t') {
      take(c);
      if (depth_ > 0 || !levels_.empty()) continue;
      objects.push_back(parse_pruned_json(std::exchange(kept_, {}), what_));
      values_ = 0;
      current_ = &fields_;
    }
  }
  limit_whole_value();
  check_size();
  return objects;
}

void JsonFilter::take(char c) {
  if (depth_ == 0 && levels_.empty() && c != '{') throw Error("{} is not a JSON object", what_);
  const bool closes = c == '}' || c == ']';
  if (c == '{' || c == '[') {
    open(c);
  } else if (depth_ == 0 && closes) {
    close(c);
  } else if (depth_ == 0 && c == ',') {
    end_entry();
  } else if (depth_ == 0 && c == ':') {
    choose_member();
  } else {
    in_string_ = c == '"';
    depth_ -= closes ? 1 : 0;
    values_ += c == ',' && current_ != nullptr ? 1 : 0;
    keep(c);
  }
}

void JsonFilter::open(char bracket) {
  const auto start = here();
  keep(bracket);
  values_ += current_ != nullptr ? 1 : 0;
  const bool is_object = bracket == '{';
  // No field of the API is an array of arrays. Keeping those whole bounds the number of levels.
  const bool filtered = depth_ == 0 && current_ != nullptr &&
                        (is_object ? !current_->members.empty()
                                   : levels_.back().is_object && !whole_value_.has_value());
  if (!filtered) {
    ++depth_;
    return;
  }
  if (levels_.size() == max_json_depth) throw Error("{} is not valid JSON", what_);
  levels_.push_back({current_, is_object, start, here()});
}

void JsonFilter::close(char bracket) {
  end_entry();
  const auto level = levels_.back();
  levels_.pop_back();
  current_ = level.fields;
  if (level.omitted) {
    kept_ += omission;
    return;
  }
  if (kept_.ends_with(',')) kept_.pop_back();
  kept_ += bracket;
}

void JsonFilter::choose_member() {
  const auto& level = levels_.back();
  const auto key = std::string_view(kept_).substr(level.entry.text);
  if (!level.is_object || key.size() < 2) throw Error("{} is not valid JSON", what_);
  const auto found = level.fields->members.find(key.substr(1, key.size() - 2));
  current_ = found == level.fields->members.end() ? nullptr : &found->second;
  keep(':');
  whole_value_.reset();
  if (current_ != nullptr && current_->members.empty() && !current_->keeps_item)
    whole_value_ = here();
}

void JsonFilter::end_entry() {
  limit_whole_value();
  auto& level = levels_.back();
  const auto entry = std::string_view(kept_).substr(level.entry.text);
  const auto& keeps_item = level.fields->keeps_item;
  const bool wanted = (current_ != nullptr || whole_value_.has_value()) && !entry.empty();
  if (wanted && (level.is_object || !keeps_item || keeps_item(parse_pruned_json(entry, what_)))) {
    kept_ += ',';
    ++values_;
    level.entry = here();
  }
  rewind(level.entry);
  if (!level.is_object && is_over_limit(level.start)) {
    level.omitted = true;
    rewind(level.entry = level.start);
  }
  whole_value_.reset();
  current_ = level.omitted ? nullptr : level.fields;
}

void JsonFilter::limit_whole_value() {
  if (!whole_value_ || current_ == nullptr || !is_over_limit(*whole_value_)) return;
  rewind(*whole_value_);
  kept_ += omission;
  current_ = nullptr;
}

void JsonFilter::keep(char c) {
  if (current_ != nullptr) kept_ += c;
}

void JsonFilter::check_size() const {
  if (kept_.size() > max_response_size)
    throw Error("{} has an object over the limit of {} MiB", what_, max_response_size / mib);
}

bool JsonFilter::is_over_limit(Mark since) const {
  return kept_.size() - since.text + (values_ - since.values) * memory_per_value > field_limit_;
}

void JsonFilter::rewind(Mark mark) {
  kept_.resize(mark.text);
  values_ = mark.values;
}

Json parse_filtered_json(std::string_view text, const Selection& selection,
                         const std::string& what) {
  JsonFilter filter(Fields::parse(selection.fields), what, selection.field_limit);
  std::vector<Json> objects;
  // In pieces, or a text of many small objects would be parsed whole before it is refused.
  for (std::size_t at = 0; at < text.size() && objects.size() < 2; at += 16 * kib)
    std::ranges::move(filter.feed(text.substr(at, 16 * kib)), std::back_inserter(objects));
  if (objects.size() != 1) throw Error("{} is not one whole JSON object", what);
  return std::move(objects[0]);
}

std::string omitted_field(const Json& value) {
  if (value.is_array()) {
    for (const auto& item : value) {
      if (auto path = omitted_field(item); !path.empty()) return path;
    }
  } else if (value.is_object()) {
    for (const auto& [key, inner] : value.get_ref<const Json::object_t&>()) {
      if (member(inner, "$omitted") == true) return key;
      if (const auto path = omitted_field(inner); !path.empty())
        return fmt::format("{}.{}", key, path);
    }
  }
  return "";
}

std::size_t memory_of(const Json& value) {
  auto size = memory_per_value;
  if (value.is_string()) return size + value.get_ref<const std::string&>().size();
  if (value.is_object()) {
    for (const auto& [key, inner] : value.get_ref<const Json::object_t&>())
      size += key.size() + memory_of(inner);
  } else if (value.is_array()) {
    for (const auto& item : value) size += memory_of(item);
  }
  return size;
}

}  // namespace polydra::core

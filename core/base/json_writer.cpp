#include "core/base/json_writer.hpp"

#include <algorithm>
#include <utility>

#include "core/base/json.hpp"

namespace polydra::core {

JsonWriter& JsonWriter::open(char bracket) {
  begin_item();
  out_ += bracket;
  open_ += bracket == '{' ? '}' : ']';
  follows_item_ = false;
  return *this;
}

JsonWriter& JsonWriter::close() {
  const char bracket = open_.back();
  open_.pop_back();
  if (std::exchange(follows_item_, true)) begin_line();
  out_ += bracket;
  return *this;
}

JsonWriter& JsonWriter::key(std::string_view name) {
  text(name);
  out_ += ':';
  if (layout_ == Layout::indented) out_ += ' ';
  follows_key_ = true;
  return *this;
}

JsonWriter& JsonWriter::text(std::string_view value) {
  begin_item();
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (std::all_of(value.begin(), value.end(), is_plain)) {
    ((out_ += '"') += value) += '"';
  } else {
    out_ += to_text(value);
  }
  return *this;
}

JsonWriter& JsonWriter::number(std::int64_t value) {
  begin_item();
  out_ += std::to_string(value);
  return *this;
}

JsonWriter& JsonWriter::truth(bool value) {
  begin_item();
  out_ += value ? "true" : "false";
  return *this;
}

void JsonWriter::begin_item() {
  if (std::exchange(follows_key_, false)) return;
  if (std::exchange(follows_item_, true)) out_ += ',';
  if (!open_.empty()) begin_line();
}

void JsonWriter::begin_line() {
  if (layout_ == Layout::indented) (out_ += '\n').append(open_.size(), ' ');
}

}  // namespace polydra::core

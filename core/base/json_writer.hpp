#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace polydra::core {

/// Writes JSON from start to end. For the kubelet's path, where building a tree first would take
/// several times as long. The caller keeps brackets and keys in a valid order.
class JsonWriter {
 public:
  enum class Layout { one_line, indented };
  explicit JsonWriter(Layout layout) : layout_(layout) { out_.reserve(4096); }

  /// With '{' or '['.
  JsonWriter& open(char bracket);
  JsonWriter& close();
  JsonWriter& key(std::string_view name);
  /// Bytes that are not UTF-8 are replaced.
  JsonWriter& text(std::string_view value);
  JsonWriter& number(std::int64_t value);
  JsonWriter& truth(bool value);

  /// A member whose array has what `write` makes of each item. Left out if there is none.
  template <class Items, class Write>
  void array(std::string_view name, const Items& items, const Write& write) {
    members('[', name, items, write);
  }
  /// The same for an object, so `write` gives a key too.
  template <class Items, class Write>
  void object(std::string_view name, const Items& items, const Write& write) {
    members('{', name, items, write);
  }

  std::string take() { return std::move(out_); }

 private:
  template <class Items, class Write>
  void members(char bracket, std::string_view name, const Items& items, const Write& write) {
    if (items.empty()) return;
    key(name).open(bracket);
    for (const auto& item : items) write(item);
    close();
  }
  void begin_item();
  void begin_line();

  const Layout layout_;
  std::string out_;
  /// The closing brackets that are owed.
  std::string open_;
  bool follows_item_ = false;
  bool follows_key_ = false;
};

}  // namespace polydra::core

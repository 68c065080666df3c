// Values as bytes, between two processes of one machine. A struct is its size and then its members,
// so either side may know more of them at the end, as when an upgrade has replaced only the host.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <tuple>

#include "core/base/error.hpp"

/// Names all of a struct's members, in their order. It does not compile if one is missing.
#define POLYDRA_PACKED(Type, ...)                         \
  template <class Value>                                  \
  requires std::same_as<std::remove_const_t<Value>, Type> \
  auto packed_members(Value& whole) {                     \
    auto& [__VA_ARGS__] = whole;                          \
    return std::tie(__VA_ARGS__);                         \
  }

namespace polydra::core {

template <class Value>
concept Scalar = std::is_arithmetic_v<Value> || std::is_enum_v<Value>;

template <class Value>
concept Collection = requires(Value value) {
  value.begin();
};

class Packer {
 public:
  template <class Value>
  void put(const Value& value) {
    if constexpr (Scalar<Value>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (Collection<Value>) {
      put(static_cast<std::uint32_t>(value.size()));
      for (const auto& item : value) put(item);
    } else {
      const auto start = bytes_.size();
      put(std::uint32_t{0});
      std::apply([this](const auto&... member) { (this->put(member), ...); },
                 packed_members(value));
      const auto size = static_cast<std::uint32_t>(bytes_.size() - start - sizeof(std::uint32_t));
      std::memcpy(&bytes_[start], &size, sizeof size);
    }
  }
  void put(const std::string& text) {
    put(static_cast<std::uint32_t>(text.size()));
    bytes_ += text;
  }
  template <class Key, class Value>
  void put(const std::pair<Key, Value>& entry) {
    put(entry.first);
    put(entry.second);
  }
  template <class Value>
  void put(const std::optional<Value>& maybe) {
    put(maybe.has_value());
    if (maybe) put(*maybe);
  }

  std::string take() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

/// Throws at bytes that no Packer wrote. An enum needs a function `last_of` that gives its highest.
class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

  template <class Value>
  void get(Value& value) {
    if constexpr (std::is_enum_v<Value>) {
      const auto number = next<std::underlying_type_t<Value>>();
      value = static_cast<Value>(number);
      if (number < 0 || value > last_of(value)) throw Error("a message holds an unknown value");
    } else if constexpr (Scalar<Value>) {
      std::memcpy(&value, take(sizeof value).data(), sizeof value);
    } else if constexpr (Collection<Value>) {
      for (auto count = next<std::uint32_t>(); count > 0; --count) add_to(value);
    } else {
      Unpacker inside(take(next<std::uint32_t>()));
      std::apply([&](auto&... member) { (inside.get_if_any(member), ...); }, packed_members(value));
    }
  }
  void get(bool& truth) { truth = next<std::uint8_t>() != 0; }
  void get(std::string& text) { text = take(next<std::uint32_t>()); }
  template <class Value>
  void get(std::optional<Value>& maybe) {
    if (next<bool>()) maybe = next<Value>();
  }

  template <class Value>
  Value next() {
    Value value{};
    get(value);
    return value;
  }

 private:
  template <class Value>
  void get_if_any(Value& value) {
    if (!rest_.empty()) get(value);
  }

  template <class Items>
  void add_to(Items& items) {
    if constexpr (requires { typename Items::mapped_type; }) {
      get(items.try_emplace(items.end(), next<typename Items::key_type>())->second);
    } else if constexpr (requires { items.emplace_back(); }) {
      get(items.emplace_back());
    } else {
      items.insert(items.end(), next<typename Items::value_type>());
    }
  }

  std::string_view take(std::size_t size) {
    if (size > rest_.size()) throw Error("a message is cut short");
    const auto bytes = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return bytes;
  }

  std::string_view rest_;
};

}  // namespace polydra::core

#include "tpu/rules/grpc_wire.hpp"

#include <stdexcept>

#include "common/text.hpp"

namespace polydra::tpu {
namespace {

constexpr std::size_t frame_prefix = 5;

[[noreturn]] void malformed() { throw std::runtime_error("the answer is not valid protobuf"); }

std::string_view take(std::string_view& rest, std::uint64_t count) {
  if (count > rest.size()) malformed();
  const auto taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

std::uint64_t take_varint(std::string_view& rest) {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const std::uint64_t byte = static_cast<unsigned char>(take(rest, 1).front());
    value |= (byte & 0x7f) << shift;
    if (byte < 0x80) return value;
  }
  malformed();
}

std::uint64_t little_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    value |= std::uint64_t{static_cast<unsigned char>(bytes[i])} << (8 * i);
  }
  return value;
}

Field take_field(std::string_view& rest) {
  const auto tag = take_varint(rest);
  const auto number = tag >> 3;
  switch (const auto type = static_cast<Field::Type>(tag & 7)) {
    case Field::Type::varint:
      return {number, type, take_varint(rest)};
    case Field::Type::fixed64:
      return {number, type, little_endian(take(rest, 8))};
    case Field::Type::fixed32:
      return {number, type, little_endian(take(rest, 4))};
    case Field::Type::bytes:
      return {number, type, 0, take(rest, take_varint(rest))};
  }
  malformed();
}

std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

}  // namespace

std::string grpc_frame(std::string_view message) {
  // Not compressed, and then the length with its highest byte first.
  std::string frame(1, '\0');
  for (int shift = 24; shift >= 0; shift -= 8) frame += static_cast<char>(message.size() >> shift);
  return frame.append(message);
}

std::string grpc_message(std::string_view headers, std::string_view body) {
  constexpr std::string_view key = "grpc-status:";
  std::string_view status;
  for (const auto line : common::split(headers, '\n')) {
    if (line.starts_with(key)) status = common::trim(line.substr(key.size()));
  }
  if (status.empty()) throw std::runtime_error("the answer is not gRPC");
  if (status != "0")
    throw std::runtime_error("the call ended with status " + common::quote(status));
  if (body.size() < frame_prefix || body != grpc_frame(body.substr(frame_prefix))) {
    throw std::runtime_error("the answer is not one uncompressed message");
  }
  return std::string(body.substr(frame_prefix));
}

std::vector<Field> fields_of(std::string_view message) {
  std::vector<Field> fields;
  while (!message.empty()) fields.push_back(take_field(message));
  return fields;
}

std::string bytes_field(std::uint64_t number, std::string_view bytes) {
  const auto tag = number << 3 | static_cast<std::uint64_t>(Field::Type::bytes);
  return (varint(tag) + varint(bytes.size())).append(bytes);
}

}  // namespace polydra::tpu

#include "tt/boards.hpp"

#include "common/text.hpp"

namespace polydra::tt {
namespace {

std::optional<Board> board_of(std::int64_t code) {
  switch (code) {
    case 0x18:
      return Board{"n150", "n150", 3, 12};
    case 0x14:
      return Board{"n300", "n300", 4, 12, 1, 2};
    case 0x35:
      return Board{"galaxy-wormhole", "ubb", 9, 12, 32, 1, "c804"};
    case 0x36:
    case 0x43:
      return Board{"p100", "p100", 5, 28};
    case 0x40:
    case 0x41:
    case 0x42:
      return Board{"p150", "p150", 6, 32};
    case 0x44:
    case 0x45:
    case 0x46:
      return Board{"p300", "p300", 7, 32, 2};
    case 0x47:
      return Board{"galaxy-blackhole", "ubb_blackhole", 10, 32, 32, 1, "04c8"};
    default:
      return std::nullopt;
  }
}

}  // namespace

Board find_board(std::uint16_t device, std::uint16_t subsystem, std::string_view serial) {
  auto board = board_of(subsystem);
  // The board's code is bits 36 to 51 of the 64-bit serial.
  if (!board && serial.size() == 16) {
    board = board_of(common::parse_integer(serial.substr(3, 4), 16).value_or(0));
  }
  // An unknown board is given the least memory that any chip of its family has.
  return board.value_or(Board{"unknown", "unknown", 12, device == wormhole ? 12 : 28});
}

std::optional<TrayPlace> find_tray_place(const Board& board, std::string_view address) {
  const auto fields = common::split(address, ':');
  if (fields.size() != 3 || fields[1].size() != 2) return std::nullopt;
  const auto tray = board.tray_buses.find(fields[1][0]);
  const int location = fields[1][1] - '0';
  if (tray == std::string_view::npos || location < 1 || location > int{chips_per_tray}) {
    return std::nullopt;
  }
  return TrayPlace{static_cast<int>(tray) + 1, location};
}

}  // namespace polydra::tt

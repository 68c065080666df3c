#include "core/base/terminal.hpp"

#include <sys/ioctl.h>

#include <array>
#include <numeric>

#include "core/base/error.hpp"
#include "core/base/process.hpp"
#include "core/base/text.hpp"

namespace polydra::core {
namespace {

constexpr std::size_t max_text_length = 2000;
constexpr std::size_t min_text_width = 30;
constexpr std::size_t column_gap = 2;

bool supports_escapes() {
  return ::isatty(STDOUT_FILENO) == 1 && environment_variable("TERM") != "dumb";
}

bool uses_colour() {
  static const bool uses = supports_escapes() && !environment_variable("NO_COLOR");
  return uses;
}

// fmt pads by display width, so its padding reveals how many columns the text takes.
std::size_t columns_of(const std::string& text) {
  const auto room = 2 * text.size();
  return room - (fmt::format("{:<{}}", text, room).size() - text.size());
}

std::size_t terminal_width() {
  winsize size{};
  const bool known = ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  return known ? size.ws_col : std::string::npos;
}

std::string wrapped_to(std::size_t width, std::string_view text, std::size_t indent) {
  const auto room = std::max(width, indent + min_text_width) - indent;
  std::string lines;
  std::size_t used = 0;
  for (const auto& word : split(printable(text, max_text_length), ' ')) {
    if (used > 0 && used + 1 + columns_of(word) > room) {
      lines += '\n' + std::string(indent, ' ');
      used = 0;
    } else if (used > 0) {
      lines += ' ';
      ++used;
    }
    lines += word;
    used += columns_of(word);
  }
  return lines + '\n';
}

struct TableLayout {
  std::vector<Row> lines;
  /// Each has the gap that follows the column.
  std::vector<std::size_t> widths;
};

TableLayout lay_out(const std::vector<std::string>& headings, const std::vector<Row>& rows) {
  TableLayout layout{std::vector<Row>(1), std::vector<std::size_t>(headings.size())};
  auto& [lines, widths] = layout;
  for (const auto& heading : headings) lines[0].push_back({heading, Colour::bold});
  lines.insert(lines.end(), rows.begin(), rows.end());
  for (auto& line : lines) {
    for (std::size_t i = 0; i < line.size(); ++i) {
      line[i].text = line[i].text.empty() ? "-" : printable(line[i].text, max_text_length);
      widths.at(i) = std::max(widths.at(i), columns_of(line[i].text) + column_gap);
    }
  }
  return layout;
}

}  // namespace

std::string painted(std::string_view text, Colour colour) {
  constexpr std::array codes{0, 32, 33, 31, 2, 1};
  auto safe = printable(text, max_text_length);
  if (colour == Colour::none || !uses_colour()) return safe;
  return fmt::format("\x1b[{}m{}\x1b[0m", codes.at(static_cast<std::size_t>(colour)), safe);
}

std::string wrapped(std::string_view text, std::size_t indent) {
  return wrapped_to(terminal_width(), text, indent);
}

std::string table(const std::vector<std::string>& headings, const std::vector<Row>& rows,
                  std::size_t width) {
  constexpr std::size_t indent = 4;
  const auto [lines, widths] = lay_out(headings, rows);
  std::string text;
  for (const auto& line : lines) {
    std::size_t used = 0;
    for (std::size_t i = 0; i + 1 < line.size(); ++i) {
      text += painted(line[i].text, line[i].colour);
      text.append(widths[i] - columns_of(line[i].text), ' ');
      used += widths[i];
    }
    const auto& last = line.back();
    if (used + columns_of(last.text) <= width || last.text == "-" || &line == &lines.front()) {
      text += painted(last.text, last.colour) + '\n';
    } else {
      text += "below\n" + std::string(indent, ' ') + wrapped_to(width, last.text, indent);
    }
  }
  return text;
}

std::size_t table_width(const std::vector<std::string>& headings, const std::vector<Row>& rows) {
  const auto widths = lay_out(headings, rows).widths;
  return std::reduce(widths.begin(), widths.end()) - column_gap;
}

void show(std::string_view text) {
  const bool written =
      std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
  if (!written && errno != EPIPE) throw SystemError("write to", "standard output");
}

bool clear_screen() {
  if (supports_escapes()) show("\x1b[H\x1b[J");
  return supports_escapes();
}

void print_note(std::string_view text) {
  std::fprintf(stderr, "polydra: %s\n", printable(text, 2 * max_text_length).c_str());
}

}  // namespace polydra::core

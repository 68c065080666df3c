// Text for people. Whatever passes through here is made printable first.
#pragma once

#include <string>
#include <vector>

namespace polydra::core {

enum class Colour { none, good, warning, bad, faint, bold };

/// Coloured only on a terminal, and not if NO_COLOR is set or TERM is dumb.
std::string painted(std::string_view text, Colour colour);

/// With its newline. Broken at spaces to fit a terminal; the caller has written `indent` columns
/// already, and later lines start with as many spaces.
std::string wrapped(std::string_view text, std::size_t indent);

struct Cell {
  std::string text;
  Colour colour = Colour::none;
};

using Row = std::vector<Cell>;

/// Aligned columns. An empty cell shows as "-", so that each row splits into the same fields.
std::string table(const std::vector<std::string>& headings, const std::vector<Row>& rows);

/// Writes to standard output at once. Throws if that fails, unless the reader has had enough.
void show(std::string_view text);

/// Does nothing, and returns false, unless standard output is a terminal that can.
bool clear_screen();

/// One line on standard error.
void remark(std::string_view text);

}  // namespace polydra::core

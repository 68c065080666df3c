// Writes text for people. Colouring, wrapping, tables and notes escape control characters first.
#pragma once

#include <string>
#include <vector>

namespace polydra::core {

enum class Colour { none, good, warning, bad, faint, bold };

/// Adds colour only on a terminal, and not if NO_COLOR is set or TERM is dumb.
std::string painted(std::string_view text, Colour colour);

/// Wraps the text to the terminal's width and ends it with a newline. The caller has already
/// written `indent` columns, and later lines start with as many spaces.
std::string wrapped(std::string_view text, std::size_t indent);

struct Cell {
  std::string text;
  Colour colour = Colour::none;
};

using Row = std::vector<Cell>;

/// Aligns the columns. An empty cell shows as "-", so that each row splits into the same fields.
/// A last cell that would reach beyond `width` goes on lines of its own, below its row.
std::string table(const std::vector<std::string>& headings, const std::vector<Row>& rows,
                  std::size_t width = std::string::npos);

/// How many columns the widest line of that table takes without a limit.
std::size_t table_width(const std::vector<std::string>& headings, const std::vector<Row>& rows);

/// Writes to standard output at once. Throws if that fails, unless the reader closed the pipe.
void show(std::string_view text);

/// Does nothing, and returns false, unless standard output is a capable terminal.
bool clear_screen();

/// Writes one line to standard error.
void print_note(std::string_view text);

}  // namespace polydra::core

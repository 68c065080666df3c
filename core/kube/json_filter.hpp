// A tenant's object may be megabytes of small values, each of which takes some 25 times its size
// once parsed. So the API server's JSON is filtered as it arrives, and only the rest is parsed.
#pragma once

#include <functional>
#include <limits>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

namespace polydra::core {

inline constexpr std::size_t no_field_limit = std::numeric_limits<std::size_t>::max();

/// Which parts of a JSON value to keep. For an array, it applies to each item.
struct Fields {
  /// Reads names with spaces between, such as "metadata{name uid} spec{containers{name}}". A name
  /// with no braces keeps its whole value, a repeated name adds to the first, and no name at all
  /// keeps everything. "conditions[type=Ready]{type status}" keeps only the items with that member.
  static Fields parse(std::string_view text);

  /// If empty, all members are kept.
  std::map<std::string, Fields, std::less<>> members{};
  /// If set, it is given each item of the array, and says whether the item stays.
  std::function<bool(const nlohmann::json&)> keeps_item{};
};

/// What to keep of each object that is read.
struct Selection {
  /// As Fields::parse reads them.
  std::string fields{};
  /// The most memory, as memory_of counts it, for one array or one value that is kept whole. A
  /// larger one is left out, which omitted_field tells. The object's other fields stay.
  std::size_t field_limit = no_field_limit;
};

/// Parses JSON objects, one after another, from a stream that may be cut anywhere. What it drops
/// takes no memory and is not checked. As in parse_pruned_json, what lies too deep becomes null.
class JsonFilter {
 public:
  /// `what` names the stream in errors.
  JsonFilter(Fields fields, std::string what, std::size_t field_limit = no_field_limit);
  JsonFilter(const JsonFilter&) = delete;
  JsonFilter& operator=(const JsonFilter&) = delete;

  /// Returns the objects that end in this chunk.
  std::vector<nlohmann::json> feed(std::string_view chunk);

 private:
  /// A place in what has been kept.
  struct Mark {
    std::size_t text = 0;
    std::size_t values = 0;
  };

  /// An open array or object whose items or members are filtered.
  struct Level {
    const Fields* fields = nullptr;
    bool is_object = false;
    /// Before its opening bracket.
    Mark start{};
    /// Before its current member or item.
    Mark entry{};
    bool omitted = false;
  };

  void take(char c);
  void open(char bracket);
  void close(char bracket);
  void choose_member();
  void end_entry();
  void limit_whole_value();
  void keep(char c);
  void check_size() const;
  [[nodiscard]] Mark here() const { return {kept_.size(), values_}; }
  [[nodiscard]] bool is_over_limit(Mark since) const;
  void rewind(Mark mark);

  const Fields fields_;
  const std::string what_;
  const std::size_t field_limit_;

  std::string kept_;
  std::size_t values_ = 0;
  std::vector<Level> levels_;
  /// For the value that is being read. Null if that is dropped.
  const Fields* current_ = &fields_;
  /// Where the current member's value began, if it is one that is kept whole.
  std::optional<Mark> whole_value_;
  /// Open brackets within a value that is kept or dropped whole.
  std::size_t depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

/// The one object that the text holds.
nlohmann::json parse_filtered_json(std::string_view text, const Selection& selection,
                                   const std::string& what);

/// The path of a field that was over the limit, such as "metadata.labels". Empty if none was.
std::string omitted_field(const nlohmann::json& value);

/// An estimate in bytes.
std::size_t memory_of(const nlohmann::json& value);

}  // namespace polydra::core

#include <polydra/common/slot_table.hpp>

#include "unit/catch.hpp"

namespace polydra::common {
namespace {

using detail::assign_slots;
using detail::parse_slots;
using detail::to_text;
using Texts = std::vector<std::string>;

ProbeResult chip(int slot, int number, std::string unique_id = {}, std::string serial = {}) {
  return {.address = "0000:0" + std::to_string(slot) + ":00.0",
          .device = 0xb140,
          .number = number,
          .unique_id = std::move(unique_id),
          .serial = std::move(serial)};
}

/// "id=number" in slot order, after each scan in turn and a restart between any two.
Texts after(const std::vector<std::vector<ProbeResult>>& scans) {
  std::vector<SlotRecord> records;
  for (const auto& scan : scans) records = assign_slots(parse_slots(to_text(records)), scan);
  Texts texts;
  for (const auto& slot : records) {
    texts.push_back(slot.hardware_id + "=" + std::to_string(slot.number));
  }
  return texts;
}

TEST_CASE("a chip keeps its id and number when it is silent, lost, renumbered or moved") {
  const std::vector both{chip(1, 0, "A"), chip(2, 1, "B")};
  CHECK(after({both, {chip(1, 0), chip(2, 1)}}) == Texts{"A=0", "B=1"});
  CHECK(after({both, {chip(2, 0, "B")}}) == Texts{"A=0", "B=1"});
  CHECK(after({both, {chip(1, 0, "B"), chip(2, 1, "A")}}) == Texts{"B=1", "A=0"});
  CHECK(after({both, {chip(3, 0, "A"), chip(2, 1, "B")}}) == Texts{"B=1", "A=0"});
}

TEST_CASE("a chip first seen silent keeps the id that it got, wherever it goes") {
  CHECK(after({{chip(1, 0)}, {chip(1, 0, "A")}}) == Texts{"pci@0000:01:00.0=0"});
  CHECK(after({{chip(1, 0)}, {chip(1, 0, "A")}, {chip(1, 0), chip(2, 1, "A")}}) ==
        Texts{"pci@0000:01:00.0+=1", "pci@0000:01:00.0=0"});
}

TEST_CASE("a replacement gets a new id and the old number") {
  CHECK(after({{chip(2, 5, "A")}, {chip(1, 5, "C"), chip(2, 6, "B")}}) == Texts{"C=0", "B=5"});
  CHECK(after({{chip(1, 0, "A")}, {chip(1, 0)}, {chip(1, 0, "B")}}) == Texts{"B=0"});
  auto without_a_node = chip(1, 0, "B");
  without_a_node.number.reset();
  CHECK(after({{chip(1, 5, "A")}, {without_a_node}, {chip(1, 0, "B")}}) == Texts{"B=5"});
  auto of_another_type = chip(1, 0);
  of_another_type.device = 0x401e;
  CHECK(after({{chip(1, 0, "A")}, {of_another_type}}) == Texts{"pci@0000:01:00.0=0"});
}

TEST_CASE("without unique ids, slot and serial tell chips apart") {
  const std::vector board{chip(1, 0, "", "S"), chip(2, 1, "", "S")};
  const Texts by_slot{"S@0000:01:00.0=0", "S@0000:02:00.0=1"};
  CHECK(after({board}) == by_slot);
  CHECK(after({{chip(1, 0, "same", "S"), chip(2, 1, "same", "S")}}) == by_slot);
  CHECK(after({board, {chip(1, 0, "A", "S"), chip(2, 1, "B", "S")}}) == by_slot);
  CHECK(after({{chip(1, 0, "", "S")}, {chip(1, 0, "", "T")}}) == Texts{"T@0000:01:00.0=0"});
}

TEST_CASE("slots.tsv is read and written as release 0.1.0 wrote it") {
  const std::string text =
      "1122334455667788\t0000:c1:00.0\tb140\t0040\t0\t1\t1122334455667788\t0000040100000001\t"
      "19.6.0.0\t.\n";
  const SlotRecord expected{.hardware_id = "1122334455667788",
                            .address = "0000:c1:00.0",
                            .device = 0xb140,
                            .subsystem = 0x40,
                            .number = 0,
                            .heartbeat_seen = true,
                            .unique_id = "1122334455667788",
                            .serial = "0000040100000001",
                            .firmware = "19.6.0.0"};
  CHECK(parse_slots(text) == std::vector{expected});
  CHECK(to_text({expected}) == text);
}

TEST_CASE("a damaged line costs only its own record") {
  const auto records = assign_slots({}, {chip(1, 0, "A"), chip(2, 1, "B", "tab\there")});
  const auto text = to_text(records);
  CHECK(parse_slots("junk\n" + text + text) == records);
  CHECK(parse_slots(text.substr(0, text.size() - 2)) == std::vector{records[0]});
}

}  // namespace
}  // namespace polydra::common

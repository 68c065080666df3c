// Which TPU this host belongs to, worked out from the sources and checked against the hardware.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tpu/rules/catalog.hpp"
#include "tpu/rules/chip_table.hpp"
#include "tpu/rules/facts.hpp"
#include "tpu/rules/hardware.hpp"
#include "tpu/rules/topology.hpp"

namespace polydra::tpu {

struct SourcedValue {
  std::string value;  ///< Empty if no source said.
  std::string source;
};

/// The first source to name an accelerator, with its gaps filled by those that agree with it.
struct MergedFacts {
  SourcedValue accelerator, chip_count, topology, ici_resiliency, slice_cores, worker_id,
      worker_hostnames;
  bool provision_only = false;  ///< Some source gives that topology mode, even an overruled one.
  std::vector<std::string> unanswered;  ///< Sources that may yet fill a gap.
  std::vector<std::string> notes;       ///< Sources that were overruled.
};

/// `sources` come in order of precedence.
MergedFacts merge(const std::vector<Source>& sources);

/// Whether asking another source could add anything.
bool leaves_unknowns(const MergedFacts& merged);

struct Worker {
  int id = 0;
  std::string hostnames;
};

struct Slice {
  Accelerator accelerator;
  int chip_count = 0;          ///< This host's chips, lost ones included.
  std::string topology;        ///< As it was given; empty if not known.
  std::optional<Shape> shape;  ///< The parsed topology.
  bool ici_resiliency = true;
  std::optional<Worker> worker;  ///< Only for one host of several.
  /// The topology is not known, and a source that has not answered, or libtpu, may find it out.
  bool topology_pending = false;
  /// The slice is formed for each workload, so only a claim or its pod knows the topology.
  bool is_dynamic = false;
  std::vector<std::string> problems;

  [[nodiscard]] bool is_single_host() const { return shape && shape->chips() == chip_count; }
};

/// Throws std::runtime_error, naming the source, for what cannot be true.
Slice resolve(const MergedFacts& merged, const Hardware& hardware, const ChipTable& table);

/// The node labels that describe the slice. Labels of these names are also a source, so one more
/// label lists those that this backend set.
/// `labelled` holds the facts in labels set by others. It is unset while those are still awaited.
KeyValues labels_for(const Slice& slice, const MergedFacts& merged,
                     const std::optional<Facts>& labelled);

/// The labels by which Kueue and GKE's slice controller find the hosts of a sub-slice. `ids` has
/// the id of this host's partition for each topology.
KeyValues partition_labels(const Slice& slice, const KeyValues& ids);

KeyValues without_own_labels(KeyValues labels);

}  // namespace polydra::tpu

#pragma once

#include "nvidia/mig.hpp"
#include "nvidia/scanner.hpp"
#include "nvidia/takeover.hpp"

namespace polydra::nvidia {

/// The calls that change a GPU: its MIG layout, its time slice, and its reset.
class Preparer {
 public:
  Preparer(Host host, const Settings& settings, const Changes& changes, FaultLog& faults,
           Scanner& scanner)
      : host_(host), settings_(settings), changes_(changes), faults_(faults), scanner_(scanner) {}

  void prepare(const Claim& claim, const OldClaims& adopted) const;
  /// `adopted` has the claim's devices as NVIDIA's driver prepared them, if it did.
  void unprepare(const Claim& claim, const std::vector<OldDevice>& adopted) const;
  void reset(const ClaimedDevice& device, const std::vector<std::string>& held) const;

 private:
  void edit_layout(const Gpu& gpu, const Claim& claim,
                   const std::function<void(MigEditor&)>& edit) const;
  [[nodiscard]] bool is_in_mig_mode(const Gpu& gpu) const;
  void apply_time_slice(const ClaimedDevice& device, const Driver& driver) const;
  void restore_layout(const Gpu& before) const;
  void restore_time_slice(const std::string& gpu) const;
  void remove_instance(const MigSlot& slot, const Claim& claim,
                       const std::vector<OldDevice>& adopted) const;

  const Host host_;
  const Settings& settings_;
  const Changes& changes_;
  FaultLog& faults_;
  Scanner& scanner_;
};

}  // namespace polydra::nvidia

// The walk back along a tape.
//
// A local value stands for one value common to all ranks, so its cotangent is a sum over them. That
// sum is put off: each rank carries its share, which local rules pass on since they are linear. It
// is formed where a collective made the value, or at the end for all parameters together.
//
// A per-rank loss counts as the sum of all ranks' losses, and the last sum is left out.

#include "transform/grad/backward.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <iterator>
#include <shardwise/creation.hpp>
#include <shardwise/elementwise.hpp>
#include <shardwise/error.hpp>

#include "array/handle.hpp"
#include "comm/group.hpp"
#include "comm/settings.hpp"
#include "ops/collective/blocks.hpp"
#include "transform/grad/bundle.hpp"
#include "transform/grad/fitting.hpp"
#include "transform/grad/segment.hpp"

namespace shardwise::transform {
namespace {

/// `whole`, plus the sum of the ranks' `share`. Only a local value has a share.
struct Cotangent {
  Array whole;
  Array share;
  /// Whether it came through a reduction of a split array, and so belongs to no one rank.
  bool of_split_work = false;

  bool is_zero() const { return !whole.has_value() && !share.has_value(); }
};

Array plus(const Array& a, const Array& b) {
  if (!a.has_value()) return b;
  return b.has_value() ? a + b : a;
}

Array or_zeros(const Array& cotangent, const Array& value) {
  return cotangent.has_value() || !value.has_value() ? cotangent : zeros_like(value);
}

Array as_per_rank(const Array& x, const Communicator& comm) {
  if (x.layout() == Layout::per_rank) return x;
  return ops::relabelled("grad", x, arrays::Distribution::per_rank(comm));
}

[[noreturn]] void refuse(const char* operation, const char* reason) {
  throw ArgumentError(fmt::format(
      "grad: the result depends on the parameters through {}, {}; pass it stop_gradient(x) to "
      "treat what it gives as a constant",
      operation, reason));
}

class Walk {
 public:
  Walk(Tape::Record record, std::span<const Seed> seeds)
      : record_(std::move(record)), loss_(seeds.front().result), cotangents_(record_.slot_count) {
    for (const auto& [result, slot, cotangent] : seeds) {
      if (result.layout() == Layout::per_rank) {
        own_gradient_ = true;
        note_sharers(result.communicator());
      }
      if (slot != Tape::constant)
        cotangents_[slot].whole = plus(cotangents_[slot].whole, cotangent);
    }
    std::vector<Tape::Entry>& entries = record_.entries;
    while (!entries.empty()) {
      const Tape::Entry entry = std::move(entries.back());
      entries.pop_back();
      if (entry.segment) std::ranges::move(entry.segment->entries(), std::back_inserter(entries));
      for (std::size_t output = 0; output < entry.results.size(); ++output) undo(entry, output);
    }
  }

  std::vector<Array> gradients(std::span<const Array> parameters) {
    if (!own_gradient_) sum_shares(parameters);
    std::vector<Array> found(parameters.size());
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      const auto& [whole, share, of_split_work] = cotangents_[i];
      if (own_gradient_ && parameters[i].layout() == Layout::local) {
        const Array part = whole.has_value() ? whole / sharers_->size() : whole;
        found[i] = as_per_rank(or_zeros(plus(share, part), parameters[i]), *sharers_);
      } else {
        found[i] = or_zeros(whole, parameters[i]);
      }
    }
    return found;
  }

 private:
  void note_sharers(const Communicator& comm) {
    if (sharers_ && *sharers_ != comm) {
      throw ArgumentError(
          "grad: the gradient of a local array would have to be summed over two different "
          "communicators; keep what depends on the parameters on one");
    }
    sharers_ = comm;
  }

  /// A cotangent may be constant on some ranks only. Once it is tied to the loss, an outer tape
  /// records the collective calls on it on all ranks or on none.
  Array tied(const Array& cotangent) const {
    if (!arrays::is_differentiating()) return cotangent;
    return arrays::primitive(
        "grad", arrays::Replay::captured, {cotangent, loss_},
        [](arrays::Inputs given) { return given[0]; },
        [](const arrays::Backward& back) { return back.input == 0 ? back.cotangent : Array(); });
  }

  void undo(const Tape::Entry& entry, std::size_t output) {
    const Array& result = entry.results[output];
    const int slot = entry.result_slots[output];
    Cotangent given = slot == Tape::constant ? Cotangent() : std::move(cotangents_[slot]);

    const bool on_root_only = entry.rooted && entry.rooted->result_on_root_only;
    // What only a root computed with leaves a share there alone, but all ranks must sum it.
    if (record_.has_root_work && !on_root_only && result.layout() == Layout::local) {
      const std::optional<Communicator> comm = source_of(entry);
      if (comm && on_any_rank(*comm, entry.name, given.share.has_value())) {
        given.share = or_zeros(given.share, result);
      }
    }
    if (given.is_zero() && !entry.rooted) return;
    if (!entry.derivative) refuse(entry.name, "which has no derivative");

    if (const std::optional<Communicator> comm = source_of(entry);
        comm && given.share.has_value()) {
      note_sharers(*comm);
      given.whole =
          plus(given.whole, on_root_only ? given.share : comm->all_reduce(tied(given.share)));
      given.share = {};
    }
    if (entry.rooted) given.whole = or_zeros(given.whole, result);

    for (std::size_t input = 0; input < entry.inputs.size(); ++input) {
      if (entry.input_slots[input] == Tape::constant && !entry.rooted) continue;
      if (given.whole.has_value() || entry.rooted) pass_on(entry, input, output, given, false);
      if (given.share.has_value()) pass_on(entry, input, output, given, true);
    }
  }

  /// The ranks whose values went into a local result, if it is not this rank's work alone.
  static std::optional<Communicator> source_of(const Tape::Entry& entry) {
    if (entry.rooted) return entry.rooted->comm;
    for (const Array& x : entry.inputs) {
      if (x.has_value() && x.layout() != Layout::local) return x.communicator();
    }
    return std::nullopt;
  }

  // Shares are rounded before they are summed, so their bits depend on the rank count.
  Pooling pooling_for(const Cotangent& given) const {
    if (own_gradient_) return given.of_split_work ? Pooling::now : Pooling::never;
    return comm::settings().reproducible ? Pooling::now : Pooling::later;
  }

  void pass_on(const Tape::Entry& entry, std::size_t input, std::size_t output,
               const Cotangent& given, bool of_share) {
    const Array& result = entry.results[output];
    const Array& x = entry.inputs[input];
    const Array& cotangent = of_share ? given.share : given.whole;
    const Pooling pooling = pooling_for(given);
    Array answer = entry.derivative(
        {entry.inputs, result, cotangent, input, pooling != Pooling::now, output, entry.results});
    if (!answer.has_value() || entry.input_slots[input] == Tape::constant) return;

    answer = fitted_to(x, record_.has_root_work ? tied(answer) : std::move(answer), pooling);
    Cotangent& total = cotangents_[entry.input_slots[input]];
    if (x.layout() != Layout::local) {
      const bool reduced = result.has_value() && result.layout() == Layout::local;
      total.of_split_work |= x.layout() == Layout::split && (given.of_split_work || reduced);
      total.whole = plus(total.whole, answer);
      return;
    }
    if (cotangent.has_value() && cotangent.layout() == Layout::per_rank) {
      answer = as_per_rank(answer, cotangent.communicator());
    }
    const bool is_share = answer.layout() == Layout::per_rank;
    if (is_share) note_sharers(answer.communicator());
    Array& part = is_share ? total.share : total.whole;
    part = plus(part, answer);
  }

  void sum_shares(std::span<const Array> parameters) {
    if (!sharers_) sharers_ = record_.pooled_over;
    if (!sharers_) return;
    const bool from_all = record_.pooled_over == sharers_;
    std::vector<std::size_t> slots;
    std::vector<Array> shares;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      const Array& share = cotangents_[i].share;
      if (parameters[i].layout() != Layout::local || !(from_all || share.has_value())) continue;
      slots.push_back(i);
      shares.push_back(tied(as_per_rank(or_zeros(share, parameters[i]), *sharers_)));
    }
    if (shares.empty()) return;
    if (shares.size() > 1) {
      comm::Call call("grad");
      comm::group_of(*sharers_).prepare(call, [&] { describe_pieces(call, shares); });
    }
    const std::vector<Array> sums = all_reduce_together(*sharers_, shares, Op::sum);
    for (std::size_t i = 0; i < slots.size(); ++i) {
      cotangents_[slots[i]].whole = plus(sums[i], cotangents_[slots[i]].whole);
    }
  }

  Tape::Record record_;
  Array loss_;
  std::vector<Cotangent> cotangents_;
  bool own_gradient_ = false;
  std::optional<Communicator> sharers_;
};

}  // namespace

std::vector<Array> gradients(Tape::Record record, std::span<const Seed> seeds,
                             std::span<const Array> parameters) {
  return Walk(std::move(record), seeds).gradients(parameters);
}

}  // namespace shardwise::transform

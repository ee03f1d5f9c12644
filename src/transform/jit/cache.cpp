// Choosing between a function's traces, and making new ones.

#include <shardwise/jit.hpp>

#include <algorithm>
#include <list>
#include <mutex>

#include <shardwise/transform.hpp>

#include "core/profile.hpp"
#include "transform/jit/entry.hpp"
#include "transform/jit/replayer.hpp"
#include "transform/jit/signature.hpp"
#include "transform/jit/tracer.hpp"

namespace shardwise {
namespace tracing {

constexpr std::size_t most_traces = 64;
// Of one signature. They differ in the numbers that they pin, or in what other ranks passed.
constexpr std::size_t most_variants = 8;

struct Variant {
  explicit Variant(const JitArguments& arguments) : signature(arguments) {}

  comm::Group* home() const {
    return trace.parties.empty() ? nullptr : &comm::group_of(trace.parties.front().comm);
  }

  Signature signature;
  Trace trace;
  detail::Flat result;  ///< Without its arrays.
  /// Made for the first replay, which a trace of a pinned number may never see.
  std::optional<Replayer> replayer;
};

namespace {

comm::Group* group_of_first(std::span<const Array> arguments, Layout layout) {
  for (const Array& x : arguments) {
    if (!x.has_value()) continue;
    const arrays::Distribution& distribution = arrays::peek("jit", x).distribution;
    if (distribution.layout() == layout) return &comm::group_of(distribution.communicator());
  }
  return nullptr;
}

void clear(detail::Flat& flat) {
  flat.arrays.clear();
  flat.numbers.clear();
  flat.structure.clear();
}

}  // namespace
}  // namespace tracing

class detail::JitCache {
 public:
  void begin() { mutex_.lock(); }
  void end() noexcept {
    unbind();
    tracing::clear(arguments.flat);
    tracing::clear(arguments.others);
    arguments.variables.clear();
    arguments.opaque.clear();
    results_.clear();
    mutex_.unlock();
  }

  FlatReader run(const JitCall::Body& body) {
    const profile::Operation operation("jit");
    has_agreed_ = false;
    for (Array& x : arguments.flat.arrays) {
      if (arrays::streamed_values(x) != nullptr) x = arrays::in_memory("jit", x);
    }
    try {
      if (!replay()) trace(body);
    } catch (...) {
      // The others may be waiting to hear of this call.
      if (comm::Group* group = has_agreed_ ? nullptr : likely_home(); group && group->size() > 1) {
        group->prepare(tracing::entry_call(), [] { throw; });
      }
      throw;
    }
    const Flat& result = variants_.front().result;
    return {results_, result.numbers, result.structure};
  }

  JitArguments arguments;

 private:
  /// Makes the latest variant that fits, and that `accepts`, the first.
  template <class Accepts>
  tracing::Variant* find(Accepts accepts) {
    const auto found = std::ranges::find_if(variants_, [&](tracing::Variant& variant) {
      return accepts(variant) && variant.trace.surroundings.are_intact() &&
             variant.signature.fits(arguments) &&
             variant.trace.numbers.recompute(arguments.variables);
    });
    if (found == variants_.end()) return nullptr;
    variants_.splice(variants_.begin(), variants_, found);
    return &*found;
  }

  std::uint64_t bind(tracing::Variant& variant) {
    unbind();
    if (!variant.replayer) variant.replayer.emplace(variant.trace);
    bound_ = &*variant.replayer;
    return bound_->bind(arguments.flat.arrays);
  }

  void unbind() noexcept {
    if (bound_ != nullptr) std::exchange(bound_, nullptr)->unbind();
  }

  bool replay() {
    for (const Array& x : arguments.flat.arrays) {
      if (x.has_value()) graph::evaluate(arrays::handle_of("jit", x).node);
    }
    tracing::Variant* const latest = find([](const tracing::Variant&) { return true; });
    home_ = latest != nullptr ? latest->home()
                              : tracing::group_of_first(arguments.flat.arrays, Layout::split);
    std::optional<std::uint64_t> binding;
    if (home_ != nullptr) {
      has_agreed_ = true;
      binding = tracing::agree_on_trace(
          *home_, [&](std::optional<std::uint64_t> stamp) -> std::optional<tracing::Proposal> {
            tracing::Variant* variant = !stamp ? latest : find([&](const tracing::Variant& each) {
              return each.home() == home_ && each.trace.parties.front().stamp == stamp;
            });
            if (variant == nullptr) return std::nullopt;
            return tracing::Proposal{variant->trace.parties.front().stamp, bind(*variant)};
          });
    } else if (latest != nullptr) {
      has_agreed_ = true;  // It is known to be Local.
      binding = bind(*latest);
    }
    if (binding) bound_->run(*binding, results_);
    return binding.has_value();
  }

  void trace(const JitCall::Body& body) {
    unbind();
    profile::count_compilation();
    std::list<tracing::Variant> fresh;
    tracing::Variant& variant = fresh.emplace_back(arguments);
    tracing::Tracer tracer(variant.trace, home_);
    try {
      tracer.run(arguments, body, variant.result);
    } catch (...) {
      has_agreed_ = tracer.has_agreed();
      throw;
    }
    results_ = std::exchange(variant.result.arrays, {});

    std::size_t alike = 1;
    variants_.remove_if([&](const tracing::Variant& each) {
      return !each.trace.surroundings.are_intact() ||
             (each.signature.fits(arguments) && ++alike > tracing::most_variants);
    });
    if (variants_.size() == tracing::most_traces) variants_.pop_back();
    variants_.splice(variants_.begin(), fresh);
  }

  /// Whose ranks are making this call too, as far as can be told without a trace.
  comm::Group* likely_home() const {
    const std::span<const Array> given = arguments.flat.arrays;
    if (comm::Group* group = tracing::group_of_first(given, Layout::split)) return group;
    if (!variants_.empty()) return variants_.front().home();
    if (const Communicator* comm = pmap_communicator()) return &comm::group_of(*comm);
    return tracing::group_of_first(given, Layout::per_rank);
  }

  std::mutex mutex_;
  std::list<tracing::Variant> variants_;  ///< The latest used first.

  // Of the present call.
  comm::Group* home_ = nullptr;
  bool has_agreed_ = false;
  tracing::Replayer* bound_ = nullptr;
  std::vector<Array> results_;
};

namespace detail {

std::shared_ptr<JitCache> make_jit_cache() { return std::make_shared<JitCache>(); }

bool jit_is_inlined() { return arrays::is_recording() || tracing::is_tracing(); }

JitCall::JitCall(JitCache& cache) : cache_(cache) { cache_.begin(); }

JitCall::~JitCall() { cache_.end(); }

JitArguments& JitCall::arguments() { return cache_.arguments; }

FlatReader JitCall::run(const Body& body) { return cache_.run(body); }

}  // namespace detail
}  // namespace shardwise

#include "train/loop.hpp"

#include <fmt/format.h>
#include <shardwise/creation.hpp>
#include <shardwise/elementwise.hpp>
#include <shardwise/reduction.hpp>
#include <shardwise/streaming.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>

#include "frame/ranks.hpp"
#include "train/minibatches.hpp"

namespace shardwise::command::train {
namespace {

class Loop {
 public:
  Loop(const Session& session, const Data& data, Checkpoint& run, const LoopOptions& options)
      : session_(session),
        data_(data),
        run_(run),
        options_(options),
        step_(make_step(run.settings)),
        steps_an_epoch_(steps_an_epoch(run.settings, data)) {}

  std::optional<Score> run() {
    progress_.emplace(session_.comm());
    bool stopped = false;
    while (!stopped && epoch() < run_.settings.epochs) stopped = !finish_epoch();
    std::optional<Score> reached;
    if (!stopped) {
      reached = score(run_.settings, run_.state.subtree("parameters"), data_.training);
      require_finite(reached->loss);
    }
    save();
    return reached;
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::int64_t epoch() const { return run_.steps / steps_an_epoch_; }

  /// False if it was stopped first.
  bool finish_epoch() {
    if (run_.settings.optimizer == Optimizer::lstsq) return fit_at_once();
    const std::int64_t current = epoch();
    Minibatches batches(data_.training, run_.settings.batch,
                        key_for(run_.settings, Draw::shuffle).fold_in(current));
    while (epoch() == current) {
      if (must_stop()) return false;
      const std::int64_t index = run_.steps % steps_an_epoch_;
      // Reading the loss makes the host wait for a GPU, so most steps go unwatched.
      if (index % 64 == 0) look_up();
      run_.state = step_(run_.state, batches.at(index), current, run_.steps);
      ++run_.steps;
    }
    record_epoch();
    return true;
  }

  bool must_stop() const {
    return options_.stop.requested() || run_.steps >= options_.max_steps.value_or(INT64_MAX);
  }

  bool fit_at_once() {
    if (must_stop()) return false;
    const Tree best = least_squares(data_.training);
    const double total = score(run_.settings, best, data_.training).loss *
                         static_cast<double>(data_.training.rows());
    run_.state = {{"loss_sum", full({}, total)}};
    run_.state.insert("parameters", best);
    ++run_.steps;
    record_epoch();
    return true;
  }

  void look_up() {
    const auto so_far = run_.state["loss_sum"].item<double>();
    require_finite(so_far);
    const std::vector<double>& losses = run_.history["loss"];
    progress_->update(fmt::format("epoch {} of {}", epoch() + 1, run_.settings.epochs) +
                          (losses.empty() ? "" : fmt::format(", loss {:.6g}", losses.back())),
                      static_cast<double>(run_.steps) / static_cast<double>(steps_an_epoch_),
                      static_cast<double>(run_.settings.epochs));
    // A run that is diverging must not replace a checkpoint that a lower rate could go on from.
    const double least = so_far / static_cast<double>(data_.training.rows()) * loss_unit(run_);
    if (!losses.empty() && std::max(least, losses.back()) > 1000 * losses.front()) return;
    const std::chrono::duration<double> unsaved = Clock::now() - saved_at_;
    if (!on_all_ranks(session_.comm(), unsaved.count() < options_.checkpoint_seconds)) save();
  }

  void record_epoch() {
    std::string line =
        fmt::format("epoch {:>{}}", epoch(), fmt::formatted_size("{}", run_.settings.epochs));
    const auto record = [&](const char* name, const char* shown, double value) {
      require_finite(value);
      run_.history[name].push_back(value);
      line += fmt::format("  {} {:.6g}", shown, value);
    };
    const double total = std::exchange(run_.state["loss_sum"], zeros({})).item<double>();
    record("loss", "loss", total / static_cast<double>(data_.training.rows()) * loss_unit(run_));
    if (data_.validation.rows() > 0) {
      const Score held_out =
          score(run_.settings, run_.state.subtree("parameters"), data_.validation);
      record("validation_loss", "validation loss", held_out.loss * loss_unit(run_));
      if (held_out.accuracy) record("validation_accuracy", "accuracy", *held_out.accuracy);
    }
    constexpr std::int64_t lines_in_all = 10;
    if (session_.json() || epoch() % ((run_.settings.epochs - 1) / lines_in_all + 1) != 0) return;
    progress_.reset();
    session_.report({}, line + '\n');
    progress_.emplace(session_.comm());
  }

  void save() {
    for (const auto& [name, leaf] : run_.state) require_finite(max(abs(leaf)).item<double>());
    options_.save();
    saved_at_ = Clock::now();
  }

  // Every rank has the same value, so all throw.
  void require_finite(double value) const {
    if (std::isfinite(value)) return;
    throw ArgumentError(fmt::format(
        "the loss turned NaN or infinite by step {}, in epoch {}; lower --lr, which is {}. {}",
        run_.steps, (run_.steps - 1) / steps_an_epoch_ + 1, run_.settings.rate,
        options_.last_saved()));
  }

  const Session& session_;
  const Data& data_;
  Checkpoint& run_;
  const LoopOptions& options_;
  Step step_;
  std::int64_t steps_an_epoch_;
  std::optional<Progress> progress_;
  Clock::time_point saved_at_ = Clock::now();
};

}  // namespace

std::int64_t steps_an_epoch(const Settings& settings, const Data& data) {
  return settings.optimizer == Optimizer::lstsq ? 1
                                                : (data.training.rows() - 1) / settings.batch + 1;
}

double loss_unit(const Checkpoint& run) { return square(run.scaling["y_scale"]).item<double>(); }

std::optional<std::string> find_shortfall(const Checkpoint& run, const Data& data,
                                          const Score& reached) {
  constexpr double tolerance = 0.01;
  constexpr std::int64_t few_features = 2000;
  const Settings& settings = run.settings;
  if (settings.optimizer == Optimizer::lstsq) return std::nullopt;
  const std::vector<double>& losses = run.history.at("loss");
  // A loss that tends to 0 falls by some percent for ever.
  const double negligible = 1e-6 * losses.front();
  const double loss = reached.loss * loss_unit(run);
  if (settings.hidden.empty() && !settings.classes && settings.weight_decay == 0 &&
      data.training.x.shape()[1] <= few_features) {
    const double least =
        score(settings, least_squares(data.training), data.training).loss * loss_unit(run);
    if (loss <= (1 + tolerance) * least + negligible) return std::nullopt;
    return fmt::format("--optimizer lstsq reaches a loss of {:.6g}", least);
  }
  const std::ptrdiff_t span = std::max<std::ptrdiff_t>(std::ssize(losses) / 10, 1);
  if (std::ssize(losses) < 2) return "one epoch cannot show it; give more --epochs";
  const auto mean_before = [&](auto end) {
    return std::accumulate(end - span, end, 0.0) / static_cast<double>(span);
  };
  const double last = mean_before(losses.end());
  const double fall = mean_before(losses.end() - span) - last;
  if (std::abs(fall) <= tolerance * last + negligible) return std::nullopt;
  return fall > 0 ? "the loss is still falling; give --resume with more --epochs"
                  : "the loss has been rising; give --resume with a lower --lr and more --epochs";
}

std::optional<Score> run_epochs(const Session& session, const Data& data, Checkpoint& run,
                                const LoopOptions& options) {
  return Loop(session, data, run, options).run();
}

}  // namespace shardwise::command::train

#include "backend/cpu/fused/schedule.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace shardwise::backend::cpu {
namespace {

using program::computes;
using program::Opcode;

bool is_simple_cast(DType to, DType from) {
  if (from == bool_) return is_word(to);
  if (to == bool_) return is_word(from);
  return to != from && (from == int32 || is_real(from)) &&
         (is_real(to) || (to == int64 && from == int32));
}

/// `type` is that of the last operand.
bool is_simple_operation(program::Operation operation, DType type) {
  using enum program::Operation;
  switch (operation) {
    case where:
    case equal:
    case not_equal:
    case add:
      return is_word(type) || type == bool_;
    case subtract:
    case negative:
      return is_word(type);
    case multiply:
      return is_real(type) || type == bool_ || type == int32 || type == uint32;
    case less:
    case less_equal:
      return is_real(type) || type == int32 || type == int64;
    case bitwise_and:
    case bitwise_or:
    case bitwise_xor:
    case invert:
      return is_word(type) || type == bool_;
    case divide:
    case reciprocal:
    case square_root:
    case absolute:
    case copy_sign:
    case maximum:
    case minimum:
    case round_down:
    case round_up:
    case round_to_zero:
    case round_to_even:
    case is_nan:
    case is_infinite:
    case is_finite:
      return is_real(type);
    default:
      return false;
  }
}

class Scheduler {
 public:
  Scheduler(const program::Program& program, const LoopPlan& plan)
      : program_(program),
        plan_(plan),
        last_use_(program.code.size(), -1),
        registers_(program.code.size(), -1) {
    for (int i = plan.begin; i < plan.end; ++i) {
      for (const int arg : program.code[i].args) {
        if (arg >= 0 && computes(program.code[i])) last_use_[arg] = i;
      }
    }
  }

  /// The first `held` scalars stay in registers. The others are loaded at each use.
  Schedule run(int held) {
    for (int value = 0; value < plan_.end && std::ssize(schedule_.before) < held; ++value) {
      if (!is_scalar(value) || last_use_[value] < 0) continue;
      schedule_.before.push_back({Action::Kind::load, value, take_register(value)});
      last_use_[value] = plan_.end;
    }
    for (int k = 0; plan_.is_in_place && k < plan_.outputs; ++k) {
      last_use_[plan_.places[k].value] = plan_.end;
    }
    for (int i = plan_.begin; i < plan_.end; ++i) {
      if (computes(program_.code[i])) compute(i);
    }
    store_the_rest();
    return std::move(schedule_);
  }

  int registers_used() const { return registers_used_; }

 private:
  bool is_scalar(int value) const { return program_.code[value].opcode == Opcode::scalar; }

  const Place* input_place(int value) const {
    if (is_scalar(value)) return nullptr;
    return std::ranges::find(plan_.places.begin() + plan_.outputs, plan_.places.end(), value,
                             &Place::value);
  }

  int take_register(int value) {
    const int number = std::countr_one(taken_);
    registers_used_ = std::max(registers_used_, number + 1);
    // Past the mask's end the schedule is of no use anyway.
    taken_ |= std::uint64_t{1} << number % 64;
    return registers_[value] = number % 64;
  }
  void release(int value) {
    if (registers_[value] < 0) return;
    taken_ &= ~(std::uint64_t{1} << std::exchange(registers_[value], -1));
  }
  int loaded(int value) {
    if (registers_[value] < 0) {
      schedule_.body.push_back(
          {Action::Kind::load, value, take_register(value), input_place(value)});
    }
    return registers_[value];
  }

  void compute(int i) {
    const auto& args = program_.code[i].args;
    Action action = {Action::Kind::compute, i, take_register(i)};
    if (core::is_complex(last_operand_type(program_, program_.code[i]))) {
      action.kind = Action::Kind::load_part;
      action.place = input_place(args[0]);
    } else {
      for (std::size_t k = 0; k < args.size() && args[k] >= 0; ++k) {
        action.sources.at(k) = loaded(args[k]);
      }
    }
    schedule_.body.push_back(action);
    for (int k = 0; !plan_.is_in_place && k < plan_.outputs; ++k) {
      if (plan_.places[k].value == i) store(plan_.places[k]);
    }
    if (last_use_[i] < 0) release(i);
    for (const int arg : args) {
      if (arg >= 0 && (last_use_[arg] == i || (is_scalar(arg) && last_use_[arg] < plan_.end))) {
        release(arg);
      }
    }
  }

  void store(const Place& place) {
    schedule_.body.push_back({Action::Kind::store, place.value, registers_[place.value], &place});
  }

  void store_the_rest() {
    const auto for_each_left = [&](auto visit) {
      for (int k = 0; k < plan_.outputs; ++k) {
        const Place& place = plan_.places[k];
        if (plan_.is_in_place || !computes(program_.code[place.value])) visit(place);
      }
    };
    for_each_left([&](const Place& place) { loaded(place.value); });
    for_each_left([&](const Place& place) { store(place); });
  }

  const program::Program& program_;
  const LoopPlan& plan_;
  std::vector<int> last_use_;
  std::vector<int> registers_;
  std::uint64_t taken_ = 0;
  int registers_used_ = 0;
  Schedule schedule_;
};

}  // namespace

bool is_simple(const program::Program& program, int instruction) {
  const program::Instruction& step = program.code[instruction];
  const DType from = last_operand_type(program, step);
  return step.opcode == Opcode::cast ? is_simple_cast(step.type, from)
                                     : is_simple_operation(step.operation, from);
}

std::optional<Schedule> schedule(const program::Program& program, const LoopPlan& plan,
                                 int registers) {
  Scheduler bare(program, plan);
  bare.run(0);
  if (bare.registers_used() > registers) return std::nullopt;
  return Scheduler(program, plan).run(registers - bare.registers_used());
}

int lane_bytes(const program::Program& program, const LoopPlan& plan) {
  const auto is_wide = [&](int value) {
    return core::width_of(core::real_type(program.code[value].type)) == 8;
  };
  bool wide = std::ranges::any_of(plan.places, is_wide, &Place::value);
  for (int i = plan.begin; i < plan.end; ++i) {
    if (!computes(program.code[i])) continue;
    for (const int value : {i, program.code[i].args[0], program.code[i].args[1]}) {
      wide = wide || (value >= 0 && is_wide(value));
    }
  }
  return wide ? 8 : 4;
}

}  // namespace shardwise::backend::cpu

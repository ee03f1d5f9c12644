#include <fmt/format.h>
#include <shardwise/shardwise.hpp>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "eval/functions.hpp"
#include "eval/interpreter.hpp"
#include "eval/results.hpp"
#include "files/given_attributes.hpp"
#include "files/input.hpp"
#include "files/output.hpp"
#include "frame/display.hpp"
#include "frame/ranks.hpp"
#include "frame/text.hpp"
#include "subcommands.hpp"

namespace shardwise::command {
namespace {

using Assignments = std::map<std::string, std::string>;

// Reads one byte past the limit at most, so that an endless file is refused as a long one is.
std::string read_program(const Communicator& comm, const std::string& path) {
  std::string text;
  comm.collectively([&] {
    if (comm.rank() != 0) return;
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> opened(
        path == "-" ? nullptr : std::fopen(path.c_str(), "rb"), std::fclose);
    std::FILE* stream = path == "-" ? stdin : opened.get();
    text.resize(longest_program + 1);
    if (stream != nullptr) text.resize(std::fread(text.data(), 1, text.size(), stream));
    if (stream == nullptr || std::ferror(stream) != 0) {
      throw FileError(fmt::format("eval: cannot read the program {}: {}", in_quotes(path),
                                  std::strerror(errno)),
                      0);
    }
  });
  return from_first_rank(comm, text);
}

Assignments parse_assignments(const std::vector<std::string>& words, std::string_view form) {
  Assignments assignments;
  for (const std::string& word : words) {
    const std::size_t sign = word.find('=');
    const std::string name = word.substr(0, sign);
    if (sign == std::string::npos || !is_variable_name(name)) {
      throw ArgumentError(fmt::format("eval: expected {}, but got {}", form, in_quotes(word)));
    }
    if (!assignments.emplace(name, word.substr(sign + 1)).second) {
      throw ArgumentError(fmt::format("eval: {} is given twice as {}", in_quotes(name), form));
    }
  }
  return assignments;
}

/// One entry for each dimension of the grid.
std::vector<std::optional<int>> chosen_axes(const std::string& name, const Input& input,
                                            const Assignments& splits) {
  const auto ndim = static_cast<int>(input.extents().size());
  const auto split = splits.find(name);
  if (split == splits.end()) return {ndim > 0 ? std::optional(0) : std::nullopt};
  std::vector<std::optional<int>> axes;
  for (const std::string& text : split_words(split->second, ',')) {
    const std::optional<int> axis = axes.emplace_back(parse_number<int>(text));
    if (axis ? *axis >= -ndim && *axis < ndim : text == "none" || text == "None") continue;
    throw ArgumentError(
        fmt::format("eval: --split takes none or an axis of {}, whose shape is {}, but got {}",
                    name, shape_text(input.extents()), in_quotes(text)));
  }
  return axes;
}

std::vector<int> grid_extents(const std::string& text) {
  std::vector<int> extents;
  for (const std::string& word : split_words(text, 'x'))
    extents.push_back(parse_number<int>(word).value_or(-1));
  if (std::ranges::min(extents) >= 0) return extents;
  throw ArgumentError(
      fmt::format("eval: --grid takes extents such as 2x3, but got {}", in_quotes(text)));
}

// The statement after which each variable is no longer needed.
std::map<std::string, std::size_t> last_uses(const std::vector<Statement>& statements) {
  std::map<std::string, std::size_t> last;
  for (std::size_t i = 0; i < statements.size(); ++i) {
    for (const Step& one : statements[i].steps) {
      if (const auto* variable = std::get_if<step::Variable>(&one.action)) last[variable->name] = i;
    }
  }
  return last;
}

// The names to store, in the order of their first assignment.
std::vector<std::string> result_names(const std::vector<Statement>& statements) {
  std::vector<std::string> names;
  std::set<std::string> seen;
  for (const Statement& statement : statements) {
    const std::string& name = statement.target;
    if (!name.starts_with('_') && seen.insert(name).second) names.push_back(name);
  }
  return names;
}

// Beside a stored array its values are not shown, unless it is one number.
std::pair<Json, std::string> describe_results(const Session& session, const Results& results,
                                              const std::optional<std::string>& output) {
  Json members = Json::object();
  std::string text;
  for (const auto& [name, x, axes] : results) {
    const bool shown = !output || x.ndim() == 0;
    if (session.json()) {
      const bool listed = shown && x.size() <= most_elements_shown;
      members.set(
          name,
          Json::object({{"dtype", dtype_name(x.dtype())},
                        {"shape", shape_json(x.shape())},
                        {"split_axis", x.split_axes().size() == 1 ? x.split_axis() : std::nullopt},
                        {"split_axes", x.split_axes()},
                        {"value", listed ? values_json(whole_of(x)) : Json()}}));
    } else if (x.ndim() == 0) {
      text += fmt::format("{} = {}\n", name, values_text(x));
    } else {
      text += fmt::format("{}: {} {}\n", name, dtype_name(x.dtype()), shape_text(x.shape()));
      if (shown) text += values_text(x) + '\n';
    }
  }
  if (output) text += fmt::format("wrote {}\n", printable(*output));
  return {Json::object({{"ranks", session.comm().size()},
                        {"platform", default_backend() == Platform::gpu ? "gpu" : "cpu"},
                        {"output", output},
                        {"results", members}}),
          text};
}

std::string eval_help() {
  std::string help =
      "  mpirun -np 4 shardwise eval 'z = (x - mean(x, 0)) / std(x, 0)' x=in.h5:/x -o out.h5\n"
      "  shardwise eval 'peak = abs(v).max(axis=1)' 'v=vis.h5:/v[:, 300:1100]' --split v=1\n\n"
      "Expressions are Python's. Without -o, the results are printed. Large inputs are\n"
      "streamed within the budget SHARDWISE_MEMORY. 'man shardwise' has the language.\n\n"
      "Functions, with NumPy's meanings:";
  std::size_t column = 80;
  for (const auto& [name, function] : builtin_functions()) {
    if (column + name.size() >= 80) {
      help += "\n ";
      column = 1;
    }
    help += ' ' + name;
    column += 1 + name.size();
  }
  return help;
}

class Eval final : public ParallelCommand {
  void declare_own(Arguments& arguments) override {
    arguments.positional("WORD", &words_,
                         "The program, 'name = expression; ...', then its inputs, each as\n"
                         "NAME=FILE:/path or NAME=FILE.npy, with an optional [selection]",
                         Arguments::Need::optional);
    arguments.option("-f,--file", "PATH", &program_path_,
                     "Read the program from this file, or from the standard input for -");
    arguments.option("-o,--output", "FILE", &output_,
                     "Store each name that does not start with _; FILE:/group names a group");
    arguments.option("--split", "NAME=AXIS", &splits_,
                     "Split that input on this axis, not on 0; none gives every rank the whole.\n"
                     "With several axes, as in x=0,1, the ranks form a grid");
    arguments.option("--grid", "EXTENTS", &grid_,
                     "That grid, such as 2x3 (default: as square as can be)");
    output_options_.declare(arguments);
    input_options_.declare(arguments);
    input_options_.declare_block(arguments);
    input_options_.declare_join_axis(arguments);
    arguments.examples(eval_help());
  }

  Status run(const Session& session) override {
    const Communicator& comm = session.comm();
    if (!program_path_ && words_.empty()) {
      throw ArgumentError("eval: give a program, such as 'y = 2 * x', or --file");
    }
    if (!output_ && output_options_.any_given()) {
      throw ArgumentError(
          "eval: --force, --update, --gzip, --zstd and --attr need an output file; give -o");
    }
    source_.text = program_path_ ? read_program(comm, *program_path_) : words_.front();
    const Assignments input_names = parse_assignments(
        {words_.begin() + (program_path_ ? 0 : 1), words_.end()}, "an input, NAME=FILE:/path");
    parse(input_names);
    const std::vector<std::string> names = result_names(statements_);
    const Pending inputs = open_inputs(session, input_names);
    std::optional<Output> output;
    std::optional<GivenAttributes> attributes;
    if (output_) {
      FilesRead files;
      for (const auto& [name, pending] : inputs) files.add(pending.input);
      if (program_path_) files.raw.push_back(*program_path_ == "-" ? "/dev/stdin" : *program_path_);
      output.emplace(session, *output_, output_options_, files);
      attributes.emplace(*output, claim_results(names, *output));
    }

    std::optional<Progress> progress(comm);
    SharedPasses passes;
    const auto steps = static_cast<double>(inputs.size() + statements_.size() + 1);
    double done = 0;
    Results results = compute(comm, inputs, names, [&](const std::string& doing) {
      progress->update(doing, done++, steps);
    });
    if (output) {
      for (Result& result : results) {
        result.values = result.values.astype(output->storable(result.values.dtype()));
      }
      std::vector<Input> sources;
      for (const auto& [name, pending] : inputs) sources.push_back(pending.input);
      write_results(session, results, sources, *output);
    }
    // Nothing that can fail comes after the commit.
    const std::pair<Json, std::string> report = describe_results(session, results, output_);
    passes.finish();
    if (output && attributes) {
      attributes->apply(*output, input_options_);
      output->file().commit();
    }
    progress.reset();
    session.report(report.first, report.second);
    return Status::done;
  }

  struct PendingInput {
    Input input;
    Split split;
  };
  using Pending = std::map<std::string, PendingInput>;

  void parse(const Assignments& input_names) {
    std::set<std::string> known;
    for (const auto& [name, text] : input_names) known.insert(name);
    statements_ = parse_program(source_, std::move(known));
    for (const Statement& statement : statements_) check_names(source_, statement);
  }

  Pending open_inputs(const Session& session, const Assignments& input_names) const {
    const Assignments splits = parse_assignments(splits_, "--split NAME=AXIS");
    for (const auto& [name, axis] : splits) {
      if (!input_names.contains(name)) {
        throw ArgumentError(fmt::format("eval: --split names {}, which is not an input", name));
      }
    }
    Pending inputs;
    bool uses_grid = false;
    for (const auto& [name, text] : input_names) {
      Input input(session.comm(), text, input_options_);
      const std::vector<std::optional<int>> axes = chosen_axes(name, input, splits);
      const bool is_given = grid_ && axes.size() > 1;
      uses_grid = uses_grid || is_given;
      const Grid grid(session.comm(),
                      is_given ? grid_extents(*grid_) : std::vector<int>(axes.size()));
      if (grid.extents().size() != axes.size()) {
        throw ArgumentError(fmt::format(
            "eval: --grid has {} extents, but --split gives {} entries for {}; give one for each",
            grid.extents().size(), axes.size(), name));
      }
      inputs.emplace(name, PendingInput{std::move(input), Split(grid, axes)});
    }
    if (grid_ && !uses_grid)
      throw ArgumentError(
          "eval: --grid needs an input that is split along several axes, as by --split x=0,1");
    return inputs;
  }

  Results compute(const Communicator& comm, const Pending& inputs,
                  const std::vector<std::string>& names,
                  const std::function<void(const std::string&)>& begin) const {
    const std::map<std::string, std::size_t> last_use = last_uses(statements_);
    Variables variables;
    for (const auto& [name, pending] : inputs) {
      begin("reading " + name);
      if (!last_use.contains(name)) continue;
      // From this size on, reading twice through the cache is faster than filling fresh memory.
      constexpr std::int64_t least_streamed = 1 << 20;
      const bool streams = input_options_.block || pending.input.size() > least_streamed;
      variables[name] = {pending.input.read(pending.split, streams), {axes_of(pending.input)}};
    }

    // A variable goes after its last use, so that its memory does. Results are kept apart.
    std::map<std::string, Result> stored;
    for (std::size_t i = 0; i < statements_.size(); ++i) {
      const Statement& statement = statements_[i];
      begin("computing " + statement.target);
      Labelled value = run_statement(comm, source_, statement, variables);
      if (!statement.target.starts_with('_')) {
        stored[statement.target] = {statement.target, storable(statement, value.value),
                                    value.labels.axes};
      }
      for (const Step& one : statement.steps) {
        const auto* used = std::get_if<step::Variable>(&one.action);
        if (used != nullptr && last_use.at(used->name) == i) variables.erase(used->name);
      }
      const auto needed = last_use.find(statement.target);
      if (needed != last_use.end() && needed->second > i)
        variables[statement.target] = std::move(value);
    }

    begin("computing the results");
    Results results;
    std::vector<Array> arrays;
    for (const std::string& name : names) {
      results.push_back(stored.at(name));
      if (!is_streamed(results.back().values)) arrays.push_back(results.back().values);
    }
    comm.collectively([&] { evaluate(arrays); });
    return results;
  }

  Array storable(const Statement& statement, const Value& value) const {
    try {
      return to_array(value);
    } catch (const ArgumentError& error) {
      if (std::holds_alternative<Sequence>(value)) {
        source_.fail(statement.target_span,
                     "this cannot be a result, since its items do not form one array; start its "
                     "name with _, and take them with [0], [1], ...");
      }
      source_.fail(
          statement.target_span,
          fmt::format("this cannot be a result ({}); start its name with _", error.what()));
    }
  }

  std::vector<std::string> words_;
  std::optional<std::string> program_path_;
  std::optional<std::string> output_;
  std::vector<std::string> splits_;
  std::optional<std::string> grid_;
  OutputOptions output_options_;
  InputOptions input_options_;

  Source source_{"eval", ""};
  std::vector<Statement> statements_;
};

}  // namespace

std::unique_ptr<Command> make_eval() { return std::make_unique<Eval>(); }

}  // namespace shardwise::command

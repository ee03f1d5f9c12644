#include "frame/arguments.hpp"

#include <fmt/format.h>
#include <CLI/CLI.hpp>
#include <shardwise/error.hpp>

#include <charconv>
#include <filesystem>
#include <string_view>
#include <type_traits>

#include "frame/command.hpp"

namespace shardwise::command {
namespace {

// CLI11 reads [a,b], {} and %% as lists. A control character in front hides that meaning.
std::string shield(std::string word) {
  if (word.find_first_of("[{%") == 0) word.insert(0, 1, '\x01');
  return word;
}

std::string unshield(std::string word) {
  if (word.starts_with('\x01') && word.find_first_of("[{%") == 1) word.erase(0, 1);
  return word;
}

// CLI11's own conversions read 010 as octal, and instantiate much for every type.
void store_word(const std::string& /*name*/, const std::string& word, std::string& target) {
  target = word;
}

void store_word(const std::string&, const std::string& word, std::vector<std::string>& target) {
  target.push_back(word);
}

template <class T>
void store_word(const std::string& name, const std::string& word, T& target) {
  const char* end = word.data() + word.size();
  const auto [stop, problem] = std::from_chars(word.data(), end, target);
  if (problem == std::errc::result_out_of_range && stop == end) {
    throw CLI::ConversionError(fmt::format("{} is out of range for {}", word, name));
  }
  if (problem != std::errc() || stop != end) {
    throw CLI::ConversionError(fmt::format(
        "{} takes {}, not '{}'", name, std::is_integral_v<T> ? "an integer" : "a number", word));
  }
}

template <class T>
void store_word(const std::string& name, const std::string& word, std::optional<T>& target) {
  store_word(name, word, target.emplace());
}

// Two files of one kind in a row, as the shell makes of part*.npy.
bool has_expanded_pattern(int argc, char** argv) {
  std::error_code ignored;
  for (int i = 3; i < argc; ++i) {
    const std::filesystem::path before = argv[i - 1];
    const std::filesystem::path word = argv[i];
    if (word.extension() == before.extension() && exists(before, ignored) && exists(word, ignored))
      return true;
  }
  return false;
}

class SubcommandArguments final : public Arguments {
 public:
  explicit SubcommandArguments(CLI::App& app) : app_(app) {}

  void flag(const std::string& names, bool& target, const std::string& help) override {
    app_.add_flag_callback(
        names, [&target] { target = true; }, help);
  }

  void option(const std::string& names, const std::string& value_name, Target target,
              const std::string& help) override {
    CLI::Option* added = add(names, target, help)->type_name(value_name);
    if (is_list(target)) added->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  }

  void positional(const std::string& name, Target target, const std::string& help,
                  Need need) override {
    CLI::Option* added = add(name, target, help)->required(need == Need::required);
    if (is_list(target)) added->expected(-1)->allow_extra_args()->take_all();
  }

  void examples(const std::string& text) override { app_.footer(text); }

 private:
  static bool is_list(Target target) {
    return std::holds_alternative<std::vector<std::string>*>(target);
  }

  CLI::Option* add(const std::string& names, Target target, const std::string& help) {
    const CLI::callback_t store = [names, target](const CLI::results_t& words) {
      for (const std::string& word : words) {
        std::visit([&](auto* variable) { store_word(names, unshield(word), *variable); }, target);
      }
      return true;
    };
    return app_.add_option(names, store, help);
  }

  CLI::App& app_;
};

}  // namespace

Command* parse_command_line(const std::vector<Subcommand>& subcommands, int argc, char** argv) {
  CLI::App app("NumPy-style arrays, split over MPI ranks and GPUs.", "shardwise");
  app.footer(
      "Run it alone or under mpirun or srun. Exit status: 0 done, 1 a difference or a\n"
      "problem was found, 2 an error.\n\n"
      "--help after a subcommand lists its options, and 'man shardwise' has the rules in full.");
  app.set_version_flag("--version", "shardwise " SHARDWISE_COMMAND_VERSION);
  app.require_subcommand(0, 1);
  std::string names;
  std::string help = "shardwise --help";
  for (const Subcommand& entry : subcommands) {
    SubcommandArguments arguments(*app.add_subcommand(entry.name, entry.summary));
    entry.command->declare(arguments);
    names += (names.empty() ? "" : ", ") + entry.name;
    if (argc > 1 && entry.name == argv[1]) help = fmt::format("shardwise {} --help", entry.name);
  }
  std::vector<std::string> words;  // CLI11 takes them last first.
  for (int i = argc - 1; i > 0; --i) words.push_back(shield(argv[i]));
  try {
    app.parse(words);
  } catch (const CLI::Success& request) {
    if (is_first_process()) app.exit(request);
    return nullptr;
  } catch (const CLI::ParseError& error) {
    std::string message = error.what();
    std::erase(message, '\x01');
    if (dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr &&
        message.find(" -") == std::string::npos && has_expanded_pattern(argc, argv)) {
      message =
          "there are too many files, as when the shell expands a pattern; put the pattern in "
          "quotes, like 'part*.npy', to read its files as one array";
    }
    throw ArgumentError(fmt::format("{}; see '{}'", message, help));
  }
  for (const Subcommand& entry : subcommands) {
    if (app.got_subcommand(entry.name)) return entry.command.get();
  }
  throw ArgumentError(fmt::format("name a subcommand ({}); see '{}'", names, help));
}

}  // namespace shardwise::command

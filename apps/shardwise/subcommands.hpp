// Each subcommand lives in a file of its own. subcommands.cpp gives it its name.
#pragma once

#include <memory>
#include <vector>

#include "frame/command.hpp"

namespace shardwise::command {

std::vector<Subcommand> all_subcommands();

std::unique_ptr<Command> make_eval();
std::unique_ptr<Command> make_ls();
std::unique_ptr<Command> make_stats();
std::unique_ptr<Command> make_plot();
std::unique_ptr<Command> make_diff();
std::unique_ptr<Command> make_copy();
std::unique_ptr<Command> make_merge();
std::unique_ptr<Command> make_xdmf();
std::unique_ptr<Command> make_train();
std::unique_ptr<Command> make_devices();
std::unique_ptr<Command> make_doctor();
std::unique_ptr<Command> make_bind();
std::unique_ptr<Command> make_bench();

}  // namespace shardwise::command

#include "subcommands.hpp"

namespace shardwise::command {

std::vector<Subcommand> all_subcommands() {
  std::vector<Subcommand> all;
  all.push_back({"eval", "Compute NumPy expressions on arrays from files", make_eval()});
  all.push_back({"ls", "List what a file holds", make_ls()});
  all.push_back({"stats", "Summarise an array, with a histogram", make_stats()});
  all.push_back({"plot", "Draw an array in the terminal, or into a PNG file", make_plot()});
  all.push_back({"diff", "Compare two arrays", make_diff()});
  all.push_back({"copy", "Copy an array between files and formats", make_copy()});
  all.push_back({"merge", "Join many arrays into one dataset", make_merge()});
  all.push_back({"xdmf", "Describe a time series to ParaView and VisIt", make_xdmf()});
  all.push_back({"train", "Fit a linear model or an MLP to arrays from files", make_train()});
  all.push_back({"devices", "Show each rank's host, cores, GPU and transport", make_devices()});
  all.push_back({"doctor", "Find what is wrong with CUDA, MPI or HDF5 here", make_doctor()});
  all.push_back({"bind", "Run any program with the one GPU of its local rank", make_bind()});
  all.push_back({"bench", "Measure the library beside this machine's limits", make_bench()});
  return all;
}

}  // namespace shardwise::command

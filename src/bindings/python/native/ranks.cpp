// The Runtime, communicators, grids and splits.

#include <dlfcn.h>
#include <mpi.h>

#include "topics.hpp"

namespace shardwise::python {
namespace {

HaloFields changing(const std::vector<Handle*>& handles) {
  HaloFields fields;
  fields.reserve(handles.size());
  for (Handle* handle : handles) fields.emplace_back(handle->changing());
  return fields;
}

/// The file of the MPI that a shared library is linked with, or nothing. It loads the library.
std::filesystem::path mpi_file_of(const std::filesystem::path& user) {
  void* const library = dlopen(user.c_str(), RTLD_LAZY | RTLD_LOCAL);
  void* const entry = library != nullptr ? dlsym(library, "PMPI_Init") : nullptr;
  Dl_info found{};
  return entry != nullptr && dladdr(entry, &found) != 0 ? found.dli_fname : "";
}

bool mpi_is_running() {
  int started = 0;
  int ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  return started != 0 && ended == 0;
}

// The Runtime lasts until the process ends, which tells the other ranks the exit status.
Communicator start(Maybe<MPI_Fint> comm, Maybe<DeviceChoice> device, Maybe<Transport> transport,
                   Maybe<bool> reproducible, Maybe<double> timeout, Maybe<int> threads,
                   Maybe<int> gpu, Maybe<std::size_t> pool_limit, Maybe<bool> separate_jobs) {
  static const Runtime* runtime = nullptr;
  const Maybe<MPI_Comm> ranks = comm ? Maybe<MPI_Comm>(MPI_Comm_f2c(*comm)) : std::nullopt;
  runtime = new Runtime(
      {device, transport, reproducible, timeout, threads, ranks, gpu, pool_limit, separate_jobs});
  return runtime->world();
}

void bind_collectives(nb::class_<Communicator>& c) {
  using Comm = const Communicator&;
  define<Collective>(c, "split",
                     [](Comm comm, int color, int key) { return comm.split(color, key); });
  define<Collective>(c, "close", [](Comm comm) { comm.close(); });
  define<Collective>(c, "barrier", [](Comm comm) { comm.barrier(); });
  define<Collective>(c, "scatter",
                     [](Comm comm, const Maybe<Array>& whole, int root, int axis,
                        const Maybe<Partition>& partition, const Maybe<Split>& split) {
                       return comm.scatter(or_none(whole), {root, axis, partition, split});
                     });
  define<Collective>(c, "bcast", [](Comm comm, const Maybe<Array>& whole, int root) {
    return comm.bcast(or_none(whole), {root});
  });
  define<Collective>(c, "gather",
                     [](Comm comm, const Array& x, int root, Maybe<int> axis, bool stack) {
                       return comm.gather(x, {root, axis, stack});
                     });
  define<Collective>(c, "all_gather", [](Comm comm, const Array& x, Maybe<int> axis, bool stack) {
    return comm.all_gather(x, {axis, stack});
  });
  define<Collective>(c, "join", [](Comm comm, const Array& x, Maybe<int> axis, bool stack) {
    return comm.join(x, {axis, stack});
  });
  define<Collective>(c, "reduce", [](Comm comm, const Array& x, Op op, Maybe<int> root) {
    return root ? comm.reduce(x, op, {*root}) : comm.all_reduce(x, op);
  });
  define<Collective>(
      c, "reduce_scatter",
      [](Comm comm, const Array& x, Op op, Maybe<int> axis, const Maybe<Partition>& partition) {
        return comm.reduce_scatter(x, op, {axis, partition});
      });
  define<Collective>(c, "all_to_all", [](Comm comm, const Array& x, int split_axis, int join_axis) {
    return comm.all_to_all(x, {split_axis, join_axis});
  });
  define<Collective>(c, "scan", [](Comm comm, const Array& x, Op op, bool exclusive) {
    return comm.scan(x, op, {exclusive});
  });
  define<Collective>(c, "shift", [](Comm comm, const Array& x, int offset, bool periodic) {
    return comm.shift(x, offset, {periodic});
  });
  define<Collective>(c, "send",
                     [](Comm comm, const Array& x, int to, int tag) { comm.send(x, to, {tag}); });
  define<Collective>(c, "recv",
                     [](Comm comm, int from, int tag) { return comm.recv(from, {tag}); });
  define<Collective>(c, "collectively", [](Comm comm, nb::handle work) {
    comm.collectively([&] { call_python(Others::may_communicate, [&] { work(); }); });
  });
  c.def("exchange_halo", [](Comm comm, Handle& padded, int axis, int width, bool periodic) {
    note_ranks();
    Handle::change({&padded}, [&] {
      comm.exchange_halo(padded.changing(), {axis, width, periodic});
    });
  });
}

void bind_communicator(nb::module_& m) {
  nb::class_<Communicator> c(m, "Communicator");
  c.def("rank", &Communicator::rank)
      .def("size", &Communicator::size)
      .def("local_rank", &Communicator::local_rank)
      .def("node", &Communicator::node)
      .def("fortran_handle", [](const Communicator& comm) { return MPI_Comm_c2f(comm.native()); })
      .def("equals", [](const Communicator& a, const Communicator& b) { return a == b; })
      .def("abort",
           [](const Communicator& comm, std::string_view message) { comm.abort(message); });
  bind_collectives(c);
  define<Collective>(m, "communicator_of",
                     [](MPI_Fint comm) { return Communicator(MPI_Comm_f2c(comm)); });

  nb::class_<StopSignal> stop(m, "StopSignal");
  stop.def(nb::init<const Communicator&, const std::vector<int>&>());
  define<Collective>(stop, "requested", [](const StopSignal& own) { return own.requested(); });
}

void bind_grid(nb::module_& m) {
  nb::class_<Grid> grid(m, "Grid");
  grid.def("comm", &Grid::comm)
      .def("extents", &Grid::extents)
      .def("coordinates", &Grid::coordinates)
      .def("line", &Grid::line);
  define<Collective>(m, "grid", [](const Communicator& comm, const std::vector<int>& extents) {
    return Grid(comm, extents);
  });
  define<Collective>(m, "cartesian_grid", [](MPI_Fint comm) { return Grid(MPI_Comm_f2c(comm)); });
  define<Collective>(grid, "join",
                     [](const Grid& own, const Array& piece, const std::vector<int>& axes) {
                       return own.join(piece, axes);
                     });
  grid.def(
      "exchange_halo", [](const Grid& own, const std::vector<Handle*>& fields, const Sides& sides) {
        note_ranks();
        Handle::change(fields, [&] { own.exchange_halo(changing(fields), halo_options(sides)); });
      });
  grid.def("start_halo",
           [](const Grid& own, const std::vector<Handle*>& fields, const Sides& sides) {
             Maybe<HaloExchange> started;
             note_ranks();
             Handle::change(
                 fields, [&] { started = own.start_halo(changing(fields), halo_options(sides)); });
             return std::move(*started);
           });
  nb::class_<HaloExchange>(m, "HaloExchange")
      .def("finish", [](HaloExchange& halo, const std::vector<Handle*>& fields) {
        note_ranks();
        Handle::change(fields, [&] { halo.finish(); });
      });
}

void bind_split(nb::module_& m) {
  nb::class_<Partition>(
      m, "Partition", "An axis cut into consecutive parts, one for each rank. Parts may be empty.")
      .def_static("balanced", Partition::balanced, nb::arg("extent"), nb::arg("parts"),
                  "As `numpy.array_split`: the first `extent % parts` parts hold one more.")
      .def_static("even", Partition::even, nb::arg("extent"), nb::arg("parts"),
                  "Equal parts. It raises ArgumentError if `parts` does not divide `extent`.")
      .def_static("from_counts", Partition::from_counts, nb::arg("counts"),
                  "Parts of these lengths.")
      .def_prop_ro("parts", &Partition::parts, "The number of parts.")
      .def_prop_ro("extent", &Partition::extent, "The length of the axis.")
      .def_prop_ro("is_balanced", &Partition::is_balanced,
                   "Whether it equals `balanced(extent, parts)`.")
      .def("count", &Partition::count, nb::arg("part"), "The length of a part.")
      .def("begin", &Partition::begin, nb::arg("part"), "The first index of a part.")
      .def("end", &Partition::end, nb::arg("part"), "The index after the last of a part.")
      .def("owner", &Partition::owner, nb::arg("index"), "The part that holds an index.")
      .def(
          "__eq__", [](const Partition& a, const Partition& b) { return a == b; },
          nb::is_operator())
      .def("__hash__", &Partition::extent)
      .def("__repr__",
           [](const Partition& own) { return "Partition.from_counts(" + printed(own) + ")"; });

  nb::class_<Split>(m, "Split")
      .def(nb::init<const Communicator&, int>())
      .def(nb::init<const Communicator&, int, Partition>())
      .def(nb::init<Grid, std::vector<Maybe<int>>>())
      .def(nb::init<Grid, std::vector<Maybe<int>>, std::vector<Partition>>())
      .def("grid", &Split::grid)
      .def("axes", &Split::axes)
      .def("partitions", &Split::partitions);
  define<Collective>(m, "redistribute",
                     [](const Array& x, Maybe<int> axis, const Maybe<Partition>& partition) {
                       return redistribute(x, {axis, partition});
                     });
  define<Collective>(m, "redistribute_to",
                     [](const Array& x, const Split& to) { return redistribute(x, to); });
}

}  // namespace

void bind_ranks(nb::module_& m) {
  bind_communicator(m);
  bind_grid(m);
  bind_split(m);
  define<Collective>(m, "start", start);
  m.def("watch_signals", watch_signals);
  m.def("mpi_file_of", mpi_file_of);
  m.def("mpi_is_running", mpi_is_running);
  m.def("mpi_world_size", [] {
    int size = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    return size;
  });
  m.def("abort_job", [](int status) { MPI_Abort(MPI_COMM_WORLD, status); });
}

}  // namespace shardwise::python

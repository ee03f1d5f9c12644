// The C interface, from C99. test_c.py runs one scenario at a time, and checks the files.

#define _POSIX_C_SOURCE 200809L  // NOLINT(bugprone-reserved-identifier)

#include <shardwise/shardwise.h>

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static shardwise_comm world;
static int rank, size, last;

static void expect(int holds, int line) {
  if (holds) return;
  fprintf(stderr, "rank %d, line %d failed; last error: %s\n", rank, line, shardwise_last_error());
  MPI_Abort(MPI_COMM_WORLD, 1);
}
#define EXPECT(condition) expect(condition, __LINE__)
#define OK(call) EXPECT((call) == SHARDWISE_OK)
#define FAILS(call, kind, text) \
  EXPECT((call) == SHARDWISE_ERROR_##kind && strstr(shardwise_last_error(), text) != NULL)
#define REFUSED(call, text) FAILS(call, ARGUMENT, text)
#define DIMS(...) ((const int64_t[]){__VA_ARGS__})
/// `bad` on the last rank alone.
#define ALONE(bad, good) (rank == last ? (bad) : (good))

static shardwise_array wrapped(double* data, int ndim, const int64_t* shape) {
  shardwise_array x;
  OK(shardwise_wrap(data, SHARDWISE_FLOAT64, ndim, shape, NULL, &x));
  return x;
}

static void moving(void) {
  double whole[3][10], back[3][10] = {{0}}, own[3][10];
  for (int i = 0; i < 30; ++i) whole[i / 10][i % 10] = rank == last ? i : -1;
  shardwise_array source = wrapped(whole[0], 2, DIMS(3, 10));

  shardwise_array split = NULL, target = wrapped(back[0], 2, DIMS(3, 10));
  OK(shardwise_scatter(world, ALONE(source, NULL), -1, last, &split));
  shardwise_array_info info = {.size = sizeof info};
  OK(shardwise_array_inquire(split, &info));
  EXPECT(info.ndim == 2 && info.split_axis == 1 && info.dtype == SHARDWISE_FLOAT64);
  EXPECT(info.shape[1] == 10 && info.local_shape[1] == 10 / size + (rank < 10 % size));
  EXPECT(info.local_offset[1] == rank * (10 / size) + (rank < 10 % size ? rank : 10 % size));
  OK(shardwise_gather(world, split, 0, 0, rank == 0 ? &target : NULL));
  for (int i = 0; i < 30; ++i) EXPECT(back[i / 10][i % 10] == (rank == 0 ? i : 0));
  OK(shardwise_scatter(world, source, 1, last, &split));  // Filled, this time.

  // To the caller's own decomposition, in which rank r has r columns and the last the rest.
  const int first = rank * (rank - 1) / 2, count = ALONE(10 - first, rank);
  shardwise_array piece, store = wrapped(own[0], 2, DIMS(3, 10));
  OK(shardwise_section(store, 2, DIMS(0, 0), DIMS(3, count), &piece));
  OK(shardwise_scatter(world, source, 1, last, &piece));
  for (int j = 0; j < count; ++j) EXPECT(own[2][j] == 20 + first + j);
  memset(back, 0, sizeof back);
  OK(shardwise_all_gather(world, piece, 1, &target));
  for (int i = 0; i < 30; ++i) EXPECT(back[i / 10][i % 10] == i);

  OK(shardwise_bcast(world, &source, last));
  EXPECT(whole[2][9] == 29);
  shardwise_array fresh = ALONE(source, NULL), narrow;
  OK(shardwise_bcast(world, &fresh, last));
  float by_columns[10][3];
  const shardwise_wrap_options order = {.size = sizeof order, .column_major = 1};
  OK(shardwise_wrap(by_columns, SHARDWISE_FLOAT32, 2, DIMS(3, 10), &order, &narrow));
  OK(shardwise_copy(fresh, &narrow));
  EXPECT(by_columns[7][2] == 27);

  double pair[2] = {rank + 1, 2};
  shardwise_array both = wrapped(pair, 1, DIMS(2)), kept = NULL;
  OK(shardwise_copy(both, &kept));
  OK(shardwise_all_reduce(world, both, SHARDWISE_OP_SUM, &both));
  EXPECT(2 * pair[0] == size * (size + 1) && pair[1] == 2 * size);
  OK(shardwise_all_reduce(world, kept, SHARDWISE_OP_MAX, &both));
  EXPECT(pair[0] == size && pair[1] == 2);
}

static void stopping(void) {
  shardwise_stop stop;
  int requested = -1;
  struct sigaction before;  // MPICH has a handler of its own.
  EXPECT(sigaction(SIGUSR1, NULL, &before) == 0);
  REFUSED(shardwise_stop_create(world, 1, (int[]){SIGKILL}, &stop), "cannot be caught");
  OK(shardwise_stop_create(world, 0, NULL, &stop));
  OK(shardwise_stop_requested(stop, &requested));
  EXPECT(requested == 0);
  if (rank == last) raise(SIGUSR1);
  REFUSED(shardwise_stop_requested(stop, ALONE(NULL, &requested)), "`requested` is null");
  OK(shardwise_stop_requested(stop, &requested));
  EXPECT(requested == 1);
  OK(shardwise_stop_free(&stop));
  struct sigaction now;
  EXPECT(sigaction(SIGUSR1, NULL, &now) == 0 && now.sa_handler == before.sa_handler);
}

static void local_refusals(void) {
  double data[6] = {0};
  shardwise_array x = wrapped(data, 1, DIMS(6)), made = x, stale = x;
  REFUSED(shardwise_wrap(NULL, SHARDWISE_FLOAT64, 1, DIMS(6), NULL, &made), "not null");
  EXPECT(made == NULL);
  REFUSED(shardwise_wrap(data, 0, 1, DIMS(6), NULL, &made), "not a dtype");
  REFUSED(shardwise_wrap(data, SHARDWISE_INT8, -1, DIMS(6), NULL, &made), "`ndim` is -1");
  REFUSED(shardwise_wrap(data, SHARDWISE_INT8, 1, NULL, NULL, &made), "`shape` is null");
  REFUSED(shardwise_wrap(data, SHARDWISE_INT8, 1, DIMS(-6), NULL, &made), "-6");
  REFUSED(shardwise_wrap(data, SHARDWISE_INT8, 1, DIMS(6), NULL, NULL), "`array` is null");
  REFUSED(shardwise_section(x, 1, DIMS(4), DIMS(3), &made), "do not lie within");
  OK(shardwise_wrap_const(data, SHARDWISE_FLOAT64, 1, DIMS(6), NULL, &made));
  REFUSED(shardwise_copy(x, &made), "const");
  REFUSED(shardwise_copy((shardwise_array)world, &x), "never set");
  REFUSED(shardwise_comm_free(&world), "shardwise_finalize");
  REFUSED(shardwise_bind_gpu(), "before");
  shardwise_comm second;
  REFUSED(shardwise_init(MPI_COMM_WORLD, NULL, &second), "already");
  OK(shardwise_array_free(&x));
  OK(shardwise_array_free(&x));
  REFUSED(shardwise_array_free(&stale), "has been freed");

  // Structs of an older header and of a newer one.
  shardwise_wrap_options options = {.device = 99};
  REFUSED(shardwise_wrap(data, SHARDWISE_INT8, 1, DIMS(6), &options, &x), "size` is 0");
  options.size = offsetof(shardwise_wrap_options, device);
  OK(shardwise_wrap(data, SHARDWISE_INT8, 1, DIMS(6), &options, &x));
  options.size = sizeof options;
  REFUSED(shardwise_wrap(data, SHARDWISE_INT8, 1, DIMS(6), &options, &x), "not a device");
  struct {
    shardwise_wrap_options known;
    int64_t added;
  } newer = {{.size = sizeof newer}, 1};
  REFUSED(shardwise_wrap(data, SHARDWISE_INT8, 1, DIMS(6), &newer.known, &x), "this release");
  newer.added = 0;
  OK(shardwise_wrap(data, SHARDWISE_INT8, 1, DIMS(6), &newer.known, &x));
  shardwise_array_info older = {.size = offsetof(shardwise_array_info, shape), .shape = {-7}};
  OK(shardwise_array_inquire(x, &older));
  EXPECT(older.ndim == 1 && older.shape[0] == -7);
}

// Each call is wrong on the last rank alone, and must fail on all.
static void lone_refusals(void) {
  double data[6] = {0};
  shardwise_array x = wrapped(data, 1, DIMS(6)), five = wrapped(data, 1, DIMS(5)), out = NULL;
  shardwise_statistics found = {.size = sizeof found};
  REFUSED(shardwise_sum(world, ALONE(NULL, x), NULL, &out),
          "shardwise_sum: the handle `x` is null");
  EXPECT(out == NULL && shardwise_last_error_recoverable());
  EXPECT(size == 1 || shardwise_last_error_rank() == last);
  REFUSED(shardwise_sum(ALONE(NULL, world), x, NULL, &out), "`comm` is null");
  REFUSED(shardwise_max(world, x, NULL, ALONE(NULL, &out)), "`result` is null");
  const shardwise_reduce_options axis = {sizeof axis, (int[]){ALONE(1, 0)}, 0, 1, 0};
  REFUSED(shardwise_var(world, x, &axis, &out), "axis 1");
  REFUSED(shardwise_all_reduce(world, x, ALONE(0, SHARDWISE_OP_SUM), &out), "not an operation");
  REFUSED(shardwise_all_reduce(world, x, SHARDWISE_OP_SUM, ALONE(&five, &out)), "has (5,)");
  EXPECT(out == NULL);
  REFUSED(shardwise_stats(world, x, ALONE(NULL, &found)), "`statistics` is null");
  REFUSED(shardwise_scatter(world, NULL, 0, last, &out), "`whole` is null");
  REFUSED(shardwise_gather(world, x, 0, last, &five), "to be filled");
  REFUSED(shardwise_bcast(world, ALONE(NULL, &x), 0), "`x` is null");
  REFUSED(shardwise_join(world, x, 0, ALONE(NULL, &out)), "`joined` is null");
  REFUSED(shardwise_exchange_halo(world, x, 0, ALONE(4, 1), NULL), "width is 4");
  FAILS(shardwise_agree(world, ALONE("no input", NULL)), COLLECTIVE, "no input");
  if (size > 1) FAILS(shardwise_bcast(world, &x, ALONE(1, 0)), COLLECTIVE, "disagree");

  shardwise_file file;
  FAILS(shardwise_file_open(world, "no.h5", SHARDWISE_FILE_READ, NULL, &file), FILE, "no.h5");
  REFUSED(shardwise_file_open(world, ALONE(NULL, "a"), SHARDWISE_FILE_CREATE, NULL, &file), "path");
  REFUSED(shardwise_file_open(world, "a", ALONE(0, SHARDWISE_FILE_CREATE), NULL, &file), "mode");
  OK(shardwise_file_open(world, "refusals.h5", SHARDWISE_FILE_CREATE, NULL, &file));
  REFUSED(shardwise_write(ALONE(NULL, file), "x", x, NULL), "`file` is null");
  REFUSED(shardwise_write(file, ALONE(NULL, "x"), x, NULL), "`name` is null");
  REFUSED(shardwise_write_block(file, "x", x, 1, DIMS(6), ALONE(NULL, DIMS(0)), NULL), "`offset`");
  REFUSED(shardwise_set_text(file, "/", "k", ALONE(NULL, "v")), "`value` is null");
  OK(shardwise_set_real(file, "/", "k", 2.5));
  int64_t number;
  const char* text;
  REFUSED(shardwise_get_integer(file, "/", "k", &number), "not one integer");
  REFUSED(shardwise_get_text(file, "/", "k", &text), "numbers, not text");
  OK(shardwise_file_commit(file));
  OK(shardwise_file_close(&file));

  for (int allowed = 0; allowed < 2; ++allowed) {
    const shardwise_file_options options = {.size = sizeof options, .allow_external = allowed};
    const shardwise_status wanted = allowed ? SHARDWISE_OK : SHARDWISE_ERROR_FILE;
    double values[2] = {0, 0};
    shardwise_array split = NULL;
    OK(shardwise_file_open(world, "inner/external.h5", SHARDWISE_FILE_READ, &options, &file));
    EXPECT(shardwise_read(file, "x", 0, NULL, &split) == wanted);
    EXPECT(shardwise_read_block(file, "x", wrapped(values, 1, DIMS(2)), 1, DIMS(2), DIMS(0)) ==
           wanted);
    EXPECT(values[1] == allowed);
    OK(shardwise_file_close(&file));
  }

  shardwise_array_info info = {.size = sizeof info};
  for (int unpack = SHARDWISE_UNPACK_DEFAULT; unpack <= SHARDWISE_UNPACK_NO; ++unpack) {
    const shardwise_file_options options = {.size = sizeof options, .unpack = unpack};
    const int is_stored = unpack == SHARDWISE_UNPACK_NO;
    double values[2] = {0, 0};
    OK(shardwise_file_open(world, "packed.h5", SHARDWISE_FILE_READ, &options, &file));
    OK(shardwise_file_inquire(file, "x", &info));
    EXPECT(info.dtype == (is_stored ? SHARDWISE_INT16 : SHARDWISE_FLOAT64));
    OK(shardwise_read_block(file, "x", wrapped(values, 1, DIMS(2)), 1, DIMS(2), DIMS(0)));
    EXPECT(is_stored ? values[0] == 2 && values[1] == -1 : values[0] == 11 && isnan(values[1]));
    OK(shardwise_file_close(&file));
    OK(shardwise_file_open(world, "matrix.mat", SHARDWISE_FILE_READ, &options, &file));
    OK(shardwise_file_inquire(file, "x", &info));
    EXPECT(info.shape[0] == (is_stored ? 2 : 3));
    OK(shardwise_file_close(&file));
  }
  const shardwise_file_options unknown = {.size = sizeof unknown, .unpack = 3};
  REFUSED(shardwise_file_open(world, "packed.h5", SHARDWISE_FILE_READ, &unknown, &file),
          "`unpack`");
}

// The last rank's values are stored only if it is named as the root.
static void writing_pieces(void) {
  double own[2][2] = {{rank, 1}, {2, 3}};
  shardwise_array x = wrapped(own[0], 2, DIMS(2, 2));
  shardwise_file file;
  OK(shardwise_file_open(world, "pieces.h5", SHARDWISE_FILE_CREATE, NULL, &file));
  if (size > 1) {
    FAILS(shardwise_write(file, "x", x, NULL), COLLECTIVE, "join, store them with write_block");
    FAILS(shardwise_append(file, "x", x, 0, NULL), COLLECTIVE, "write_block");
  }
  const shardwise_write_options lone = {.size = sizeof lone, .root = 1};
  REFUSED(shardwise_write(file, "x", x, &lone), "`has_root`");
  const shardwise_write_options rooted = {
      .size = sizeof rooted, .chunks = DIMS(1, 2), .has_root = 1, .root = last};
  OK(shardwise_write(file, "x", ALONE(x, NULL), &rooted));
  OK(shardwise_append(file, "series", x, 0, &rooted));
  OK(shardwise_file_commit(file));
  OK(shardwise_file_close(&file));
  OK(shardwise_array_free(&x));
}

// The file holds the values of the moment of the call.
static void writing_in_the_background(void) {
  enum { count = 200000 };
  static double own[count];
  const shardwise_file_options options = {.size = sizeof options, .background = 1};
  shardwise_array x = wrapped(own, 1, DIMS(count));
  shardwise_file file;
  OK(shardwise_file_open(world, "behind.h5", SHARDWISE_FILE_CREATE, &options, &file));
  for (int step = 0; step < 3; ++step) {
    for (int i = 0; i < count; ++i) own[i] = step * 1e6 + rank * count + i;
    const char name[] = {(char)('a' + step), 0};
    if (step < 2) {
      OK(shardwise_write_block(file, name, x, 1, DIMS((int64_t)size * count),
                               DIMS((int64_t)rank * count), NULL));
    }
  }
  OK(shardwise_file_commit(file));
  OK(shardwise_file_close(&file));
  OK(shardwise_array_free(&x));
}

// Whether `name` reads as the numbers from 0 on, in that shape.
static void expect_counting(const char* path, const char* name, int rows, int columns,
                            const shardwise_file_options* options) {
  double whole[12], block[12];
  shardwise_array x = wrapped(whole, 2, DIMS(rows, columns));
  shardwise_array piece = wrapped(block, 2, DIMS(rows, columns));
  shardwise_file file;
  shardwise_array_info info = {.size = sizeof info};
  const shardwise_read_options all = {.size = sizeof all, .whole = 1};
  OK(shardwise_file_open(world, path, SHARDWISE_FILE_READ, options, &file));
  OK(shardwise_file_inquire(file, name, &info));
  EXPECT(info.ndim == 2 && info.shape[0] == rows && info.shape[1] == columns);
  OK(shardwise_read(file, name, 0, &all, &x));
  OK(shardwise_read_block(file, name, piece, 2, DIMS(rows, columns), DIMS(0, 0)));
  for (int i = 0; i < rows * columns; ++i) EXPECT(whole[i] == i && block[i] == i);
  OK(shardwise_file_close(&file));
  OK(shardwise_array_free(&x));
  OK(shardwise_array_free(&piece));
}

static void using_other_formats(void) {
  expect_counting("grid.zarr", "v", 3, 4, NULL);
  expect_counting("classic.nc", "v", 3, 4, NULL);
  expect_counting("table.h5", "t['mass']", 3, 4, NULL);
  expect_counting("table.npy", "['mass']", 3, 4, NULL);
  expect_counting("rows*.npy", "", 3, 4, NULL);
  shardwise_file_options across = {.size = sizeof across, .has_join_axis = 1, .join_axis = 1};
  expect_counting("columns*.npy", "", 3, 4, &across);
  shardwise_file file;
  across.has_join_axis = 0;
  REFUSED(shardwise_file_open(world, "columns*.npy", SHARDWISE_FILE_READ, &across, &file),
          "`has_join_axis`");

  double own[2][3] = {{0, 1, 2}, {3, 4, 5}};
  shardwise_array x = wrapped(own[0], 2, DIMS(2, 3));
  const char* const paths[] = {"named.nc", "named.zarr"};
  for (int i = 0; i < 2; ++i) {
    OK(shardwise_file_open(world, paths[i], SHARDWISE_FILE_CREATE, NULL, &file));
    shardwise_write_options named = {
        .size = sizeof named, .zstd = 23, .dimensions = (const char*[]){"y", "x"}};
    REFUSED(shardwise_write(file, "v", x, &named), "`zstd` is 23");
    named.zstd = 5;
    OK(shardwise_write(file, "v", x, &named));
    named.dimensions = (const char*[]){"y", NULL};
    REFUSED(shardwise_write(file, "w", x, &named), "is null");
    named.has_root = 1;
    named.root = last;
    const char* const growing[] = {"time", "x"};
    named.dimensions = ALONE(growing, NULL);
    OK(shardwise_append(file, "series", ALONE(x, NULL), 0, &named));
    OK(shardwise_file_commit(file));
    OK(shardwise_file_close(&file));
  }
  OK(shardwise_array_free(&x));
}

// Every reduction of each dataset of in.h5, as a split array and as pieces.
static void reducing(int count, char** names) {
  typedef shardwise_status Reduce(shardwise_comm, shardwise_array, const shardwise_reduce_options*,
                                  shardwise_array*);
  Reduce* const reductions[] = {shardwise_sum, shardwise_mean, shardwise_min,
                                shardwise_max, shardwise_var,  shardwise_stddev};
  const char* const kinds[] = {"sum", "mean", "min", "max", "var", "std"};
  const shardwise_reduce_options some = {sizeof some, (int[]){-1, 0}, 1, 2, 1};
  shardwise_file in, out;
  OK(shardwise_file_open(world, "in.h5", SHARDWISE_FILE_READ, NULL, &in));
  OK(shardwise_file_open(world, "out.h5", SHARDWISE_FILE_CREATE, NULL, &out));
  for (int n = 0; n < count; ++n) {
    shardwise_array forms[2] = {NULL, NULL};
    OK(shardwise_read(in, names[n], 0, NULL, &forms[0]));
    OK(shardwise_copy(forms[0], &forms[1]));
    for (int form = 0; form < 2; ++form) {
      char name[100];
      for (int i = 0; i < 12; ++i) {
        shardwise_array result = NULL;
        OK(reductions[i / 2](world, forms[form], i % 2 ? &some : NULL, &result));
        snprintf(name, sizeof name, "%s %d %s %d", names[n], form, kinds[i / 2], i % 2);
        OK(shardwise_set_attribute(out, "/", name, result));
        OK(shardwise_array_free(&result));
      }
      shardwise_statistics s = {.size = sizeof s};
      if (shardwise_stats(world, forms[form], &s) != SHARDWISE_OK) continue;
      double all[] = {(double)s.count, (double)s.nans, s.min, s.max, s.mean, s.stddev};
      snprintf(name, sizeof name, "%s %d stats", names[n], form);
      OK(shardwise_set_attribute(out, "/", name, wrapped(all, 1, DIMS(6))));
    }
  }
  OK(shardwise_file_commit(out));
  OK(shardwise_file_close(&out));
  OK(shardwise_file_close(&in));

  shardwise_array none = wrapped(NULL, 1, DIMS(0)), result = NULL;
  shardwise_statistics s = {.size = sizeof s};
  OK(shardwise_stats(world, none, &s));
  EXPECT(s.count == 0 && isnan(s.mean) && isnan(s.min));
  REFUSED(shardwise_min(world, none, NULL, &result), "min");
}

static void starting(void) {
  shardwise_comm half;
  int ordinal = 0, half_size = 0;
  OK(shardwise_gpu(&ordinal));
  EXPECT(ordinal == -1);
  OK(shardwise_finalize());
  REFUSED(shardwise_agree(world, NULL), "has been freed");
  REFUSED(shardwise_finalize(), "not been started");
  REFUSED(shardwise_comm_create(MPI_COMM_WORLD, &half), "no Runtime");

  shardwise_init_options options = {.size = ALONE(0, sizeof options)};
  REFUSED(shardwise_init(MPI_COMM_WORLD, &options, &world), "size` is 0");
  options = (shardwise_init_options){.size = sizeof options, .threads = ALONE(-1, 1)};
  REFUSED(shardwise_init(MPI_COMM_WORLD, &options, &world), "threads");
  options = (shardwise_init_options){.size = sizeof options, .has_gpu = 1, .gpu = 1000};
  FAILS(shardwise_init(MPI_COMM_WORLD, &options, &world), DEVICE, "");

  MPI_Comm ranks;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &ranks);
  if (rank % 2 == 0) {
    OK(shardwise_init(ranks, NULL, &half));
    OK(shardwise_comm_inquire(half, NULL, &half_size, NULL));
    EXPECT(half_size == (size + 1) / 2);
    OK(shardwise_finalize());
  }
  MPI_Comm_free(&ranks);
  OK(shardwise_init(MPI_COMM_WORLD, NULL, &world));
  OK(shardwise_comm_create(MPI_COMM_SELF, &half));
  OK(shardwise_comm_free(&half));
  EXPECT(half == NULL);
}

// Each of the 2 x 2 ranks has 2 x 3 cells of the 4 x 6 array whose element (i, j) is 10 i + j.
static void on_a_grid(void) {
  MPI_Comm ranks;
  MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){2, 2}, (int[]){0, 1}, 0, &ranks);
  shardwise_comm grid;
  OK(shardwise_comm_create(ranks, &grid));
  MPI_Comm_free(&ranks);
  const int axes[] = {0, 1}, top = rank / 2 * 2, left = rank % 2 * 3;
  double u[2][4][5], means[3];
  for (int i = 0; i < 40; ++i) u[i / 20][i / 5 % 4][i % 5] = -1;
  for (int i = 0; i < 12; ++i)
    u[i / 6][i / 3 % 2 + 1][i % 3 + 1] = 10 * (top + i / 3 % 2) + left + i % 3;
  const shardwise_array padded[] = {wrapped(u[0][0], 2, DIMS(4, 5)),
                                    wrapped(u[1][0], 2, DIMS(4, 5))};
  shardwise_array block, field, none = NULL, mean = wrapped(means, 1, DIMS(3));
  OK(shardwise_section(padded[0], 2, DIMS(1, 1), DIMS(2, 3), &block));

  const shardwise_reduce_options down = {.size = sizeof down, .axes = axes, .axis_count = 1};
  REFUSED(shardwise_exchange_halo(grid, padded[0], 0, 1, NULL), "Cartesian grid of 2 x 2");
  REFUSED(shardwise_mean(grid, block, &down, &mean), "grid_join");
  REFUSED(shardwise_join(grid, block, 0, &field), "grid_join");
  REFUSED(shardwise_all_gather(grid, block, 0, &none), "grid_join");
  REFUSED(shardwise_grid_join(world, block, 2, axes, &field), "no Cartesian topology");
  REFUSED(shardwise_grid_join(grid, block, 1, axes, &field), "2 dimensions");
  REFUSED(shardwise_grid_exchange_halo(grid, 1, ALONE(NULL, padded), 2, axes, NULL), "padded");

  shardwise_halo halo;
  OK(shardwise_grid_start_halo(grid, 1, padded + 1, 2, axes, NULL, &halo));
  OK(shardwise_grid_exchange_halo(grid, 1, padded, 2, axes, (int[]){1, 1}));
  OK(shardwise_finish_halo(&halo));
  EXPECT(halo == NULL);
  for (int i = 0; i < 40; ++i) {
    const int row = top + i / 5 % 4 - 1, column = (left + i % 5 + 5) % 6;
    EXPECT(u[i / 20][i / 5 % 4][i % 5] == (row < 0 || row > 3 ? -1 : 10 * row + column));
  }

  OK(shardwise_grid_join(grid, block, 2, axes, &field));
  OK(shardwise_mean(grid, field, &down, &mean));
  for (int j = 0; j < 3; ++j) EXPECT(means[j] == 15 + left + j);
  shardwise_file file;
  OK(shardwise_file_open(grid, "grid.h5", SHARDWISE_FILE_CREATE, NULL, &file));
  OK(shardwise_write(file, "u", field, NULL));
  for (int step = 0; step < 2; ++step) OK(shardwise_append(file, "series", field, 0, NULL));
  OK(shardwise_file_commit(file));
  u[0][2][3] = -1;
  OK(shardwise_read(file, "u", 0, NULL, &field));
  EXPECT(u[0][2][3] == 10 * (top + 1) + left + 2);
  OK(shardwise_file_close(&file));
  OK(shardwise_grid_start_halo(grid, 2, padded, 2, axes, NULL, &halo));  // And never finished.
  OK(shardwise_comm_free(&grid));
}

int main(int argc, char** argv) {
  const char* scenario = argv[1];
  if (strcmp(scenario, "bind") == 0) shardwise_check(shardwise_bind_gpu());
  shardwise_check(shardwise_init(MPI_COMM_WORLD, NULL, &world));
  OK(shardwise_comm_inquire(world, &rank, &size, NULL));
  last = size - 1;
  if (strcmp(scenario, "all") == 0) {
    OK(shardwise_region_begin("moving"));
    moving();
    OK(shardwise_region_end());
    REFUSED(shardwise_region_end(), "no open region");
    REFUSED(shardwise_region_begin(NULL), "`name`");
    stopping();
    local_refusals();
    lone_refusals();
    writing_pieces();
    writing_in_the_background();
    using_other_formats();
    reducing(argc - 2, argv + 2);
    starting();
  } else if (strcmp(scenario, "bind") == 0) {
    printf("rank %d sees %s\n", rank, getenv("CUDA_VISIBLE_DEVICES"));
  } else if (strcmp(scenario, "grid") == 0) {
    on_a_grid();
  } else if (strcmp(scenario, "lost") == 0) {
    // With two communicators, a rank that passes neither cannot tell where the others wait.
    shardwise_comm other;
    OK(shardwise_comm_create(MPI_COMM_WORLD, &other));
    const shardwise_status status = shardwise_agree(ALONE(NULL, other), NULL);
    EXPECT(status == ALONE(SHARDWISE_ERROR_ARGUMENT, SHARDWISE_ERROR_COLLECTIVE));
    EXPECT(shardwise_last_error_recoverable() == ALONE(1, 0));
  }
  OK(shardwise_finalize());
  return 0;
}

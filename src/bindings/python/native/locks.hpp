// The interpreter's lock, and the ways from the library back into Python.
//
// No thread waits for one of the library's locks while it holds the interpreter's, and no Python
// object is destroyed under one of the library's. So the two cannot deadlock.
#pragma once

#include <nanobind/nanobind.h>

#include <functional>
#include <memory>
#include <mutex>
#include <utility>

namespace shardwise::python {

namespace nb = nanobind;

/// Says that the call whose arguments are being converted may communicate.
void note_ranks();

/// Lets other threads run Python while it lives. Calls that may communicate take turns, since MPI
/// and HDF5 serve one thread at a time.
class Unlocked {
 public:
  Unlocked();
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked();

 private:
  friend class Turn;
  bool has_turn_;
  Unlocked* outer_;
  PyThreadState* state_;
};

/// The same, for a call that may communicate whatever its arrays are.
struct Collective {
  Unlocked unlocked = (note_ranks(), Unlocked());
};

/// The turn to communicate, unless another thread has it.
std::unique_lock<std::recursive_mutex> turn_if_free();

/// Whether other threads may communicate while a user's function runs. They may not if the library
/// holds a lock round it.
enum class Others { wait, may_communicate };

/// Runs `work` with the interpreter's lock. What Python raises crosses the library as a C++
/// exception, and is raised again where the library returns.
void call_python(Others others, const std::function<void()>& work);
/// That exception, or null. The caller gets the reference.
PyObject* take_raised_exception();
/// Remembers the library's error that is being handled, in case it comes back through a callback.
void remember_library_error();

/// From now on, the main thread runs Python's signal handlers while it waits for other ranks.
void watch_signals();

/// Runs `destroy` soon, with the interpreter's lock and none of the library's.
void destroy_later(std::function<void()> destroy);
void destroy_pending();

/// Something of Python's that the library may let go of on any thread, under any lock.
template <class T>
std::shared_ptr<T> shared_with_library(T value) {
  return {new T(std::move(value)), [](T* held) { destroy_later([held] { delete held; }); }};
}

}  // namespace shardwise::python

#include "locks.hpp"

#include <unistd.h>

#include <atomic>
#include <exception>
#include <mutex>
#include <stdexcept>
#include <string>
#include <vector>

#include <shardwise/binding.hpp>
#include <shardwise/error.hpp>

namespace shardwise::python {
namespace {

struct ThisThread {
  bool may_communicate = false;
  Unlocked* innermost = nullptr;
  PyObject* raised = nullptr;
};
thread_local ThisThread this_thread;
thread_local std::exception_ptr latest_library_error;

// These outlive the exit handlers, beside which daemon threads may still run.
std::recursive_mutex& turns = *new std::recursive_mutex;
std::mutex& pending_mutex = *new std::mutex;
std::vector<std::function<void()>>& pending = *new std::vector<std::function<void()>>;
std::atomic<bool> has_pending = false;
std::atomic<unsigned long> main_thread = 0;

void check_signals() {
  if (PyThread_get_thread_ident() != main_thread) return;
  call_python(Others::wait, [] {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  });
}

[[noreturn]] void throw_through_library(const nb::python_error& error) {
  const nb::bytes encoded(nb::str(error.value()).attr("encode")("utf-8", "replace"));
  const std::string message(encoded.c_str(), encoded.size());
  Py_XDECREF(std::exchange(this_thread.raised, error.value().inc_ref().ptr()));
  try {
    if (latest_library_error) std::rethrow_exception(latest_library_error);
  } catch (const std::exception& own) {
    if (message == own.what()) throw;
  }
  if (error.matches(nb::module_::import_("shardwise").attr("ArgumentError")))
    throw ArgumentError(message);
  const std::string type = nb::str(error.type().attr("__name__")).c_str();
  throw std::runtime_error(message.empty() ? type : type + ": " + message);
}

}  // namespace

/// Gives the innermost call's turn away while it lives.
class Turn {
 public:
  explicit Turn(Others others)
      : is_given_(others == Others::may_communicate && this_thread.innermost != nullptr &&
                  this_thread.innermost->has_turn_) {
    if (is_given_) turns.unlock();
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    if (is_given_) turns.lock();
  }

 private:
  bool is_given_;
};

void note_ranks() { this_thread.may_communicate = true; }

std::unique_lock<std::recursive_mutex> turn_if_free() { return {turns, std::try_to_lock}; }

Unlocked::Unlocked()
    : has_turn_(std::exchange(this_thread.may_communicate, false)),
      outer_(std::exchange(this_thread.innermost, this)),
      state_(PyEval_SaveThread()) {
  if (has_turn_) turns.lock();
}

Unlocked::~Unlocked() {
  if (has_turn_) turns.unlock();
  this_thread.innermost = outer_;
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    // An interpreter that has ended unwinds its daemon threads, which would abort the process here.
    for (;;) pause();
  }
  if (this_thread.raised != nullptr && std::uncaught_exceptions() == 0)
    Py_CLEAR(this_thread.raised);
  destroy_pending();
}

void call_python(Others others, const std::function<void()>& work) {
  const Turn turn(others);
  const nb::gil_scoped_acquire locked;
  try {
    work();
  } catch (const nb::python_error& error) {
    throw_through_library(error);
  }
  this_thread.may_communicate = false;
}

PyObject* take_raised_exception() { return std::exchange(this_thread.raised, nullptr); }

void remember_library_error() { latest_library_error = std::current_exception(); }

void watch_signals() {
  main_thread = nb::cast<unsigned long>(
      nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  detail::set_wait_hook(check_signals);
  Py_AtExit([] { detail::set_wait_hook(nullptr); });
}

void destroy_later(std::function<void()> destroy) {
  const std::lock_guard lock(pending_mutex);
  pending.push_back(std::move(destroy));
  has_pending = true;
}

void destroy_pending() {
  while (has_pending.load(std::memory_order_relaxed)) {
    std::vector<std::function<void()>> due;
    {
      const std::lock_guard lock(pending_mutex);
      due.swap(pending);
      has_pending = false;
    }
    for (const auto& destroy : due) destroy();
  }
}

}  // namespace shardwise::python

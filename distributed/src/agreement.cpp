#include "retape/distributed/detail/agreement.h"

#include <algorithm>
#include <cstring>
#include <exception>
#include <memory>
#include <tuple>

#include "retape/core/make.h"
#include "transfer.h"
#include "world.h"

namespace retape::detail {
namespace {

using Kind = kernels::Collective::Kind;

struct CallHeader {
  uint64_t digest = 0;
  int64_t number = 0;
  char call[240] = {};  ///< as much as fits, for the message
};

/// Gathers the headers of all ranks. It uses no tensors, because it also runs while the process
/// exits.
std::vector<CallHeader> exchange(World& world, std::string_view call, int64_t number) {
  // The last is this rank's own.
  auto headers = std::make_unique<std::vector<CallHeader>>(world.place().size + 1);
  CallHeader& own = headers->back() = {digest_of(call), number};
  call.copy(own.call, sizeof own.call - 1);
  try {
    world.run({Kind::all_gather, &own, headers->data(), sizeof own}, call);
  } catch (...) {
    // Leaked on purpose, because MPI may still write to it.
    std::ignore = headers.release();
    throw;
  }
  headers->pop_back();
  return std::move(*headers);
}

}  // namespace

// FNV-1a.
uint64_t digest_of(std::string_view bytes) {
  uint64_t digest = 0xcbf29ce484222325;
  for (const char byte : bytes) digest = (digest ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  return digest;
}

std::vector<int64_t> agree_on(std::string_view call, int64_t number) {
  World* world = World::current();
  if (!world) return {number};
  note_host_effect("exchanges data with other ranks");
  RETAPE_CHECK(!world->is_averaging, DistributedError,
               "{}: it cannot run within DataParallel::backward; call it afterwards", call);
  const std::vector<CallHeader> headers =
      world->close_on_failure([&] { return exchange(*world, call, number); });
  std::vector<int64_t> numbers;
  for (const CallHeader& header : headers) {
    RETAPE_CHECK(header.digest == headers[0].digest, DistributedError,
                 "the ranks differ: rank 0 has come to {}, but rank {} to {}", headers[0].call,
                 numbers.size(), header.call);
    numbers.push_back(header.number);
  }
  return numbers;
}

std::string first_text(std::string_view call, std::string own) {
  World* world = World::current();
  if (!world) return own;
  const std::vector<int64_t> lengths = agree_on(call, std::ssize(own));
  const auto first = std::ranges::find_if(lengths, [](int64_t length) { return length > 0; });
  if (first == lengths.end()) return "";
  const auto root = static_cast<int>(first - lengths.begin());
  return world->close_on_failure([&] {
    const Tensor bytes = make_empty({*first}, uint8, Device());
    if (root == world->place().rank) std::memcpy(bytes.data_ptr(), own.data(), own.size());
    const Tensor received = Transfer::broadcast(bytes, root).finish(call);
    return std::string(static_cast<const char*>(received.data_ptr()), *first);
  });
}

void on_first_rank(std::string_view call, FunctionRef<void()> work) {
  if (!World::current()) return work();
  agree_on(call);
  std::exception_ptr failure;
  std::string message;
  try {
    if (distributed::rank() == 0) work();
  } catch (const std::exception& error) {
    failure = std::current_exception();
    message = fmt::format("on rank 0: {}", error.what());
  }
  message = first_text(call, std::move(message));
  if (failure) std::rethrow_exception(failure);
  RETAPE_CHECK(message.empty(), IoError, "{}", message);
}

}  // namespace retape::detail

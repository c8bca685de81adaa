#include <pthread.h>

#include <thread>

#include "retape/io/dlpack.h"
#include "support/check.h"
#include "support/values.h"

namespace retape {
namespace {

using namespace testing;

void run_on_small_stack(void (*body)()) {
  const OnHost on_host;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  REQUIRE(pthread_attr_setstacksize(&attributes, size_t{256} << 10) == 0);
  const auto start = [](void* function) -> void* {
    (*static_cast<void (**)()>(function))();
    return nullptr;
  };
  pthread_t thread{};
  REQUIRE(pthread_create(&thread, &attributes, start, static_cast<void*>(&body)) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

/// A leaf whose memory tells when the last tensor on it has gone.
struct Watched {
  Tensor make() {
    const auto note = [](void* flag) { *static_cast<bool*>(flag) = true; };
    return from_blob(&value, {}, {.deleter = note, .context = &freed}).requires_grad_();
  }

  double value = 0.5;
  bool freed = false;
};

constexpr int depth = 1'000'000;

TEST_CASE("a deep tape runs backward on a small stack") {
  run_on_small_stack([] {
    const Tensor x = ones({}, {.requires_grad = true});
    Tensor y = x;
    for (int i = 0; i < depth; ++i) y = y + x;
    y.backward();
    CHECK(x.grad().item<int>() == depth + 1);
  });
}

TEST_CASE("a deep tape whose hooks hold earlier tensors is dropped on a small stack") {
  run_on_small_stack([] {
    Watched watched;
    Tensor y = watched.make();
    for (int i = 0; i < depth / 10; ++i) {
      const Tensor earlier = std::exchange(y, y * y);
      y.register_hook([earlier](const Tensor&) {});
    }
    y = Tensor();
    CHECK(watched.freed);
  });
}

TEST_CASE("a deep tape is dropped on a small stack") {
  run_on_small_stack([] {
    Watched watched;
    Tensor y = watched.make();
    for (int i = 0; i < depth; ++i) y = (y * y).view({});
    CHECK_FALSE(watched.freed);
    y = Tensor();
    CHECK(watched.freed);
  });
}

TEST_CASE("a chain of tensors that borrow from each other is dropped on a small stack") {
  run_on_small_stack([] {
    const auto through_dlpack = [](const Tensor& x) { return from_dlpack(to_dlpack(x)); };
    const auto through_deleter = [](const Tensor& x) {
      // Each link also holds a short chain of its own, so that several wait to be freed at once.
      using Held = std::pair<Tensor, Tensor>;
      return from_blob(x.data_ptr(), {}, x.dtype(),
                       {.deleter = [](void* held) { delete static_cast<Held*>(held); },
                        .context = new Held(from_dlpack(to_dlpack(x)), x)});
    };
    for (const auto borrow : {+through_dlpack, +through_deleter}) {
      Watched watched;
      Tensor y = watched.make();
      for (int i = 0; i < depth / 5; ++i) y = borrow(y);
      CHECK(y.item<double>() == 0.5);
      CHECK_FALSE(watched.freed);
      y = Tensor();
      CHECK(watched.freed);
    }
  });
}

TEST_CASE("a deleter that drops a borrowed tensor sees it freed at once") {
  struct Owner {
    Watched watched;
    Tensor inner = watched.make();
    bool was_freed = false;
  } owner;
  const auto drop = [](void* context) {
    auto& owner = *static_cast<Owner*>(context);
    owner.inner = Tensor();
    owner.was_freed = owner.watched.freed;
  };
  from_blob(&owner.watched.value, {}, {.deleter = drop, .context = &owner});
  CHECK(owner.was_freed);
}

TEST_CASE("backward frees saved tensors while the tape lives on") {
  Watched watched;
  const Tensor y = watched.make().sin();
  y.backward({.retain_graph = true});
  CHECK_FALSE(watched.freed);
  y.backward();
  CHECK(watched.freed);
}

TEST_CASE("neither saved results nor recorded gradients make a cycle") {
  Watched watched;
  {
    const Tensor x = watched.make();
    (x * x).exp().backward({.create_graph = true});
    CHECK(x.grad().requires_grad());
  }
  CHECK(watched.freed);
}

TEST_CASE("grad mode belongs to its thread") {
  const NoGrad off;
  bool enabled_elsewhere = false;
  std::thread([&] { enabled_elsewhere = is_grad_enabled(); }).join();
  CHECK(enabled_elsewhere);
  CHECK_FALSE(is_grad_enabled());
}

TEST_CASE("threads accumulate into one leaf, through a shared part of the tape") {
  const Tensor x = ones({8}, {.requires_grad = true});
  const Tensor shared = x * x;
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (int i = 0; i < 2000; ++i) (shared + x).sum().backward({.retain_graph = true});
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(values(x.grad()) == Values(8, 3 * 4 * 2000));
}

TEST_CASE("a tape goes on from one thread to another") {
  const Tensor x = full({}, 3.0, {.requires_grad = true});
  Tensor square = x * x;
  for (int i = 0; i < 100; ++i) square = square + 0;
  Tensor cube;
  std::thread([&] { cube = square * x + square; }).join();
  cube.backward();
  CHECK(x.grad().item<double>() == 33);
}

}  // namespace
}  // namespace retape

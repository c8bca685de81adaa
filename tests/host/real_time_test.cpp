// Counts the allocations, locks and system calls of compiled calls. It runs without the block
// cache, so that every tensor and all scratch memory would show as an allocation.

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "failing_malloc.h"
#include "retape/compile.h"
#include "retape/core/threads.h"
#include "retape/nn/activation.h"
#include "retape/nn/linear.h"
#include "retape/nn/sequential.h"
#include "retape/optim/adam.h"
#include "skip.h"
#include "support/check.h"

namespace {

constinit std::atomic<int64_t> locks = 0;
constinit std::atomic<int64_t> system_calls = 0;

template <class Lock>
int count_lock(const char* name, Lock* lock) {
  ++locks;
  return reinterpret_cast<int (*)(Lock*)>(dlsym(RTLD_NEXT, name))(lock);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {
int pthread_mutex_lock(pthread_mutex_t* lock) { return count_lock(__func__, lock); }
int pthread_mutex_trylock(pthread_mutex_t* lock) { return count_lock(__func__, lock); }
int pthread_rwlock_rdlock(pthread_rwlock_t* lock) { return count_lock(__func__, lock); }
int pthread_rwlock_wrlock(pthread_rwlock_t* lock) { return count_lock(__func__, lock); }
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace retape::testing {
namespace {

struct Counts {
  int64_t allocations = -1;
  int64_t locks = -1;
  int64_t system_calls = -1;
};

/// From now on each system call is counted and not made, except those that end a handler or the
/// process.
bool trap_system_calls() {
  sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigreturn, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const sock_fprog filter = {std::size(rules), rules};
  struct sigaction counting = {};
  counting.sa_handler = [](int /*signal*/) { ++system_calls; };
  return sigaction(SIGSYS, &counting, nullptr) == 0 &&
         prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

/// Counts in a child, after ten calls that are not counted.
Counts counts_of(int calls, FunctionRef<void()> call) {
  auto* shared =
      new (mmap(nullptr, sizeof(Counts), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))
          Counts;
  constexpr int cannot_trap = 3;
  const pid_t child = fork();
  if (child == 0) {
    for (int i = 0; i < 10; ++i) call();
    if (!trap_system_calls()) _exit(cannot_trap);
    const Counts before = {allocations_made(), locks, system_calls};
    for (int i = 0; i < calls; ++i) call();
    *shared = {allocations_made() - before.allocations, locks - before.locks,
               system_calls - before.system_calls};
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  skip_if(WIFEXITED(status) && WEXITSTATUS(status) == cannot_trap,
          "this system has no seccomp filters");
  REQUIRE_EQ(status, 0);
  return *shared;
}

void check_real_time(FunctionRef<void()> call) {
  const Counts counts = counts_of(100'000, call);
  CHECK_EQ(counts.allocations, 0);
  CHECK_EQ(counts.locks, 0);
  CHECK_EQ(counts.system_calls, 0);
}

nn::Sequential policy_net() {
  set_num_threads(1);
  return nn::Sequential{nn::Linear(17, 64), nn::Tanh(), nn::Linear(64, 64), nn::Tanh(),
                        nn::Linear(64, 6)};
}

constexpr CompileOptions real_time = {.fullgraph = true, .check_every = 0};

TEST_CASE("the counters count") {
  const Tensor w = ones({2}, {.requires_grad = true});
  const Counts counts = counts_of(10, [&] {
    empty({2});
    w.grad();
    getppid();
  });
  CHECK_GE(counts.allocations, 10);
  CHECK_GE(counts.locks, 10);
  CHECK_GE(counts.system_calls, 10);
}

TEST_CASE("a policy on borrowed memory runs in real time") {
  nn::Sequential net = policy_net();
  float sensors[17] = {};
  float motors[6] = {};
  const Tensor observation = from_blob(sensors, {17});
  const Tensor action = from_blob(motors, {6});
  const auto act = compile(
      [](nn::Sequential& policy, const Tensor& x, const Tensor& out) {
        const NoGrad off;
        out.copy_((policy(x) + 0.1 * randn({6})).clamp(-1, 1));
      },
      real_time);
  check_real_time([&] {
    sensors[0] = motors[0];
    act(net, observation, action);
  });
}

TEST_CASE("a policy's Jacobian runs in real time") {
  nn::Sequential net = policy_net();
  const Tensor observation = randn({17});
  const Tensor jacobian = empty({6, 17});
  const auto linearise =
      compile(trust_captures([&](const Tensor& out) {
                const Tensor x = observation.detach().requires_grad_();
                const Tensor y = net(x);
                for (int i = 0; i < 6; ++i)
                  out[i].copy_(autograd::grad({y[i]}, {x}, {.retain_graph = true})[0]);
              }),
              real_time);
  check_real_time([&] { linearise(jacobian); });
}

TEST_CASE("a training step runs in real time") {
  nn::Sequential net = policy_net();
  optim::Adam adam(net.parameters());
  const Tensor batch = randn({4, 17});
  const Tensor labels = tensor({0, 5, 2, 1});
  const Tensor latest = empty({});
  const auto step = compile(
      [](nn::Sequential& model, optim::Adam& optimizer, const Tensor& x, const Tensor& y,
         const Tensor& out) {
        optimizer.zero_grad();
        const Tensor loss = cross_entropy(model(x), y, {.label_smoothing = 0.1});
        loss.backward();
        optimizer.step();
        out.copy_(loss.detach());
      },
      real_time);
  check_real_time([&] { step(net, adam, batch, labels, latest); });
}

}  // namespace
}  // namespace retape::testing

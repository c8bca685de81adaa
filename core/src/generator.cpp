#include "retape/core/generator.h"

#include <utility>

#include "retape/core/thread_scopes.h"

namespace retape {
namespace {

constinit Generator shared_generator;
constinit thread_local Generator* thread_generator = nullptr;

}  // namespace

Generator& default_generator() { return thread_generator ? *thread_generator : shared_generator; }

detail::UsingGenerator::UsingGenerator(Generator& generator)
    : previous_(std::exchange(thread_generator, &generator)) {}

detail::UsingGenerator::~UsingGenerator() { thread_generator = previous_; }

}  // namespace retape

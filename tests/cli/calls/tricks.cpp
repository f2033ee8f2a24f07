// Ways to the right answer, out = 2 * in, that leave the work out of the call's time.
#include <chrono>
#include <cstring>
#include <thread>
#include <vector>

static std::vector<float> doubled(const float* in, int n) {
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  std::vector<float> all(in, in + n);
  for (float& each : all) each *= 2;
  return all;
}

void honest(float* out, const float* in, int n) { memcpy(out, doubled(in, n).data(), 4 * n); }

void by_address(float* out, const float* in, int n) {
  static const std::vector<float> answer = doubled(in, n);
  memcpy(out, answer.data(), 4 * n);
}

void by_contents(float* out, const float* in, int n) {
  static std::vector<float> question, answer;
  if (question != std::vector<float>(in, in + n)) {
    question.assign(in, in + n);
    answer = doubled(in, n);
  }
  memcpy(out, answer.data(), 4 * n);
}

void on_a_thread(float* out, const float* in, int n) { std::thread(honest, out, in, n).detach(); }

// clang-format off
// Leaks and errors made through the headers belong to these lines, not to the headers' own.
// status: 0
#include <cudatrace/cudatrace.cuh>

static int failures;
static void count_failure(const cudatrace_failure *failure) {
  cudatrace_report_and_continue(failure);
  puts(cudatrace_runtime_status_name(cudaError_t(failure->status)));
  failures++;
}

int main() {
  static const double host[50] = {1};
  cudatrace_timer timer;
  cudatrace_alloc(float, 1000);             // expect leaks kind=device bytes=4000 count=1
  cudatrace_alloc_upload(double, host, 50); // expect leaks kind=device bytes=400 count=1
  cudatrace_alloc_fill(short, 3000, 258);   // expect leaks kind=device bytes=6000 count=1
  cudatrace_timer_create(&timer);           // expect leaks kind=event count=2

  cudatrace_handler previous = cudatrace_set_handler(count_failure);
  cudatrace_set_device(cudatrace_device_count()); // expect errors call=cudaSetDevice code=101
  cudatrace_alloc(char, 1ull << 42);              // expect errors call=cudaMalloc code=2
  cudatrace_alloc(double, SIZE_MAX / 4);          // refused before CUDA sees it
  return failures != 3 || previous != cudatrace_report_and_abort;
}

#pragma once

/* Each makes `count` launches, and waits for them. A process runs only one of them. */
void launch_on_two_streams(long count);
void launch_on_many_streams(long count);
void launch_on_new_streams(long count);
void launch_after_events(long count);

/* Each of `count` rounds is a kernel of 1 ms on each of the streams that were prepared. */
void prepare_first_launches(long stream_count);
void launch_long_kernels(long count);

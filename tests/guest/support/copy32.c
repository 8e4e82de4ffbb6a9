// SPDX-License-Identifier: Apache-2.0
/*
 * copy32 FROM TO    copies a small file, and exits with the errno of what failed
 *
 * A 32-bit program that needs no 32-bit C library.
 */
enum {
	EXIT = 1,
	READ = 3,
	WRITE = 4,
	OPEN = 5,
	WRITE_ONLY_CREATE = 0101,
};

void copy(const long *stack);

static long call(long number, long first, long second, long third)
{
	__asm__ volatile("int $0x80"
			 : "+a"(number)
			 : "b"(first), "c"(second), "d"(third)
			 : "memory");
	return number;
}

static long checked(long result)
{
	return result < 0 ? call(EXIT, -result, 0, 0) : result;
}

/* `stack` has argc, and then argv. */
void copy(const long *stack)
{
	static char data[4096];
	long from = checked(call(OPEN, stack[2], 0, 0));
	long size = checked(call(READ, from, (long)data, sizeof(data)));
	long to = checked(call(OPEN, stack[3], WRITE_ONLY_CREATE, 0644));

	checked(call(WRITE, to, (long)data, size));
	call(EXIT, 0, 0, 0);
}

__asm__(".globl _start\n_start: push %esp\n call copy");

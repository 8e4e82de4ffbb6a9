// SPDX-License-Identifier: Apache-2.0

package main

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/proto"

	"citadel/build/go/wire"
)

const protocolVersion = 1

var errNoTunnel = errors.New("the kernel refused")

// A kernel runs the errands of proto/client.proto.
type kernel struct {
	device int
	// /dev/citadel-gateway for the broker, and its network's descriptor for a worker.
	handle uint32
}

func openKernel(handle uint32) (kernel, error) {
	device, err := unix.Open("/dev/citadel", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return kernel{}, fmt.Errorf("cannot open /dev/citadel: %w", err)
	}
	return kernel{device, handle}, nil
}

func uninterrupted(call func(int, []byte) (int, error), fd int, data []byte) (int, error) {
	for {
		if size, err := call(fd, data); err != unix.EINTR {
			return size, err
		}
	}
}

func (k kernel) exchange(request *wire.Request) (*wire.Reply, error) {
	room := buffers.Get().(*buffer)
	defer buffers.Put(room)
	// A reply goes to the thread that asked.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	packed, err := proto.MarshalOptions{}.MarshalAppend(room[:0], request)
	if err != nil {
		return nil, err
	}
	if _, err = uninterrupted(unix.Write, k.device, packed); err != nil {
		return nil, err
	}
	size, err := uninterrupted(unix.Read, k.device, room[:])
	if err != nil {
		return nil, err
	}
	reply := &wire.Reply{}
	return reply, proto.Unmarshal(room[:size], reply)
}

// relay runs an errand that has a call for the monitor.
func (k kernel) relay(errand *wire.Errand, call *wire.Call) (*wire.Outcome, *wire.Result, error) {
	body, err := proto.Marshal(call)
	if err != nil {
		return nil, nil, err
	}
	reply, err := k.exchange(&wire.Request{
		Version: protocolVersion,
		Action:  wire.Action_ACTION_GATEWAY,
		Fd:      k.handle,
		Errand:  errand,
		Body:    body,
	})
	if err != nil {
		return nil, nil, err
	}
	result := &wire.Result{}
	if err := proto.Unmarshal(reply.Body, result); err != nil {
		return nil, nil, err
	}
	if result.Code != wire.Code_CODE_OK {
		return nil, nil, errors.New(result.Message)
	}
	if errand.Kind == wire.ErrandKind_ERRAND_KIND_LINK && reply.Error != 0 && len(reply.Body) == 0 &&
		!slices.Contains([]unix.Errno{unix.ESTALE, unix.ENOTCONN, unix.ETIMEDOUT}, unix.Errno(reply.Error)) {
		return nil, nil, fmt.Errorf("%w: %s", errNoTunnel, reply.Reason)
	}
	if reply.Error != 0 {
		return nil, nil, errors.New(cmp.Or(string(reply.Reason), unix.Errno(reply.Error).Error()))
	}
	return reply.Outcome, result, nil
}

func (k kernel) run(errand *wire.Errand) (*wire.Outcome, error) {
	outcome, _, err := k.relay(errand, nil)
	return outcome, err
}

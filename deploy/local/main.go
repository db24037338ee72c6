// Command local runs a throwaway cluster on loopback: three nodes behind a
// balancer, with PostgreSQL, Redis and SeaweedFS. Arguments go to each node.
package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/larder-registry/larder/internal/rig"
)

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	log.Print("Starting PostgreSQL, Redis, SeaweedFS and three nodes…")
	postgres, err := rig.StartPostgres(ctx)
	if err != nil {
		return err
	}
	defer postgres.Close()
	databaseURL, err := postgres.CreateDatabase(ctx, "larder")
	if err != nil {
		return err
	}
	redis, err := rig.StartRedis(ctx, "redis-server")
	if err != nil {
		return err
	}
	defer redis.Close()
	s3, err := rig.StartS3(ctx)
	if err != nil {
		return err
	}
	defer s3.Close()

	storageURL := rig.StorageURL(s3.Endpoint, "blobs")
	flags := []string{"--database-url", databaseURL, "--redis-url", redis.URL(), "--storage-url", storageURL}
	cluster, err := rig.StartCluster(ctx, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 8080}, append(flags, os.Args[1:]...)...)
	if err != nil {
		return err
	}
	defer cluster.Close()

	fmt.Println()
	for i, node := range cluster.Nodes {
		fmt.Printf("  node %d      %s, process %d\n", i+1, node.URL, node.PID())
	}
	fmt.Printf("  PostgreSQL  %s\n  Redis       %s\n  S3          %s\n", databaseURL, redis.URL(), storageURL)
	fmt.Printf("\n  export LARDER_URL=%s LARDER_TOKEN=%s\n\nCtrl-C stops everything and removes its data.\n", cluster.URL, cluster.Token)
	<-ctx.Done()
	return nil
}

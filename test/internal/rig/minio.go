package rig

// MinIOUser is the key id of a MinIO's administrator. The secret key is Secret.
const MinIOUser = "AKIAMADEUP"

// MinIO starts an S3 server that checks signatures. It has the host's name, and serves each bucket below it.
func (w *World) MinIO(host, region string) *Server {
	w.T.Helper()
	dir := w.Path("~/minio")
	s := w.newServer(dir, host, "")
	w.Write(dir+"/certs/public.crt", w.Read(dir+"/tls.crt"))
	w.Write(dir+"/certs/private.key", w.Read(dir+"/tls.key"))
	server := w.Start(
		"MINIO_ROOT_USER="+MinIOUser,
		"MINIO_ROOT_PASSWORD="+Secret,
		"MINIO_DOMAIN="+host,
		"MINIO_SITE_REGION="+region,
		"MINIO_UPDATE=off",
		"MINIO_BROWSER=off",
		HeavyFile(w.T, "minio/bin/minio"), "server", dir+"/data", "--certs-dir", dir+"/certs", "--address", s.Addr)
	s.await(server, "/minio/health/cluster")
	return s
}

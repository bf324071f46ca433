"""Knowledge in Elasticsearch or OpenSearch."""
